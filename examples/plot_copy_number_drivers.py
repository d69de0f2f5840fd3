"""
Which expression factors does copy number drive?
================================================

The analysis of Lucas, Kung and Chi (2010): fit sparse factors in ``breast_miller``,
carry them to ``breast_tcga``, and scan them against its copy number.
"""

# %%
import matplotlib.pyplot as plt

from sklearn_omics import SparseFactorModel
from sklearn_omics.datasets import load_cohort
from sklearn_omics.interpret import coherence_test, copy_number_scan
from sklearn_omics.io import aggregate_features
from sklearn_omics.plotting import (
    CopyNumberScanDisplay,
    FactorAssociationDisplay,
    FactorHeatmapDisplay,
    LocalEnrichmentDisplay,
)

miller, tcga = load_cohort("breast_miller"), load_cohort("breast_tcga")
discovery = aggregate_features(miller.expression, miller.expression_features["symbol"])
validation = aggregate_features(tcga.expression, tcga.expression_features["symbol"])
model = SparseFactorModel().fit(discovery)
print(f"{model.n_components_} factors")

# %%
# The platforms differ, so the second cohort is standardised on its own. It has under
# half of the genes. Its positions are on GRCh37, and so we locate the genes by them.
scores = model.project(validation, standardize="cohort")
genes = tcga.expression_features.dropna(subset="symbol").drop_duplicates("symbol")
genes, probes = genes.set_index("symbol"), tcga.copy_number_features
hits = copy_number_scan(
    scores, tcga.copy_number, probes, genes=model, gene_positions=genes
)
hits["band"] = hits["probe"].map(probes["cytoband"])
hits["coherence_p"] = coherence_test(model, validation)["p_value"]
print(hits["call"].value_counts().to_dict())
cis = hits.query("call == 'cis'").sort_values("p_value")
print(cis[["component", "probe", "band", "correlation", "coherence_p"]].round(3))

# %%
# The genes of the strongest cis factor crowd where its score follows copy number.
best = cis["component"].iloc[0]
_, (top, bottom) = plt.subplots(2, figsize=(9, 5), layout="constrained")
LocalEnrichmentDisplay.from_estimator(model, genes, component=best, ax=top)
CopyNumberScanDisplay.from_estimator(
    scores, tcga.copy_number, probes, component=best, ax=bottom
)
FactorAssociationDisplay.from_estimator(scores, tcga.copy_number, component=best)
cohorts = {"breast_miller": discovery, "breast_tcga": validation}
FactorHeatmapDisplay.from_estimator(model, cohorts, component=best)
plt.show()
