"""
Which expression factors does copy number drive?
================================================

The analysis of Lucas, Kung and Chi (2010), on TCGA's breast cancers: fit sparse factors
to the expression of some patients, carry them to the others, and scan them against
those patients' copy number.
"""

# %%
import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

from sklearn_omics import SparseFactorModel
from sklearn_omics.datasets import fetch_breast_tcga
from sklearn_omics.interpret import coherence_test, copy_number_scan
from sklearn_omics.plotting import (
    CopyNumberScanDisplay,
    FactorAssociationDisplay,
    FactorHeatmapDisplay,
    LocalEnrichmentDisplay,
)

data = fetch_breast_tcga()
discovery, validation = train_test_split(data.expression, test_size=0.4, random_state=0)
model = SparseFactorModel().fit(discovery)
print(f"{model.n_components_} factors")

# %%
# A factor is cis when its genes crowd round a probe that its scores follow, and trans
# when its genes demonstrably lie elsewhere. The coherence test asks whether the genes
# still move together in patients who did not choose them.
hits = copy_number_scan(model, data.copy_number, data.positions, X=validation)
hits["coherence_p"] = coherence_test(model, validation)["p_adjusted"]
print(hits["call"].value_counts().to_dict())
drivers = hits.query("call == 'cis' and coherence_p < 0.05").sort_values("p_value")
print(
    drivers[["component", "probe", "chromosome", "correlation", "coherence_p"]].round(3)
)

# %%
# Of the factors that pass both tests, this one follows copy number most closely. Its
# genes crowd in the same place.
best = drivers["component"].iloc[0]
scores = model.project(validation)
_, (top, bottom) = plt.subplots(2, figsize=(9, 5), layout="constrained")
LocalEnrichmentDisplay.from_estimator(model, data.positions, component=best, ax=top)
CopyNumberScanDisplay.from_estimator(
    scores, data.copy_number, data.positions, component=best, ax=bottom
)
FactorAssociationDisplay.from_estimator(scores, data.copy_number, component=best)
cohorts = {"discovery": discovery, "validation": validation}
FactorHeatmapDisplay.from_estimator(model, cohorts, component=best)
plt.show()
