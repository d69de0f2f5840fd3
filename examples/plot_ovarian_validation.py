"""
Does a prognostic model hold in other cohorts?
==============================================

Three ovarian cancer cohorts on three platforms, from curatedOvarianData (Ganzfried and
others 2013). A model is fitted on the largest, and judged on the other two.
"""

# %%
# The model uses the genes that every platform measures.
import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

from sklearn_omics.datasets import fetch_ovary
from sklearn_omics.model_selection import validate_models
from sklearn_omics.plotting import ValidationDisplay
from sklearn_omics.preprocessing import CohortAligner
from sklearn_omics.survival import BlockRidgeCox, survival_target

studies = {name: fetch_ovary(name) for name in ("GSE51088", "GSE8842", "GSE19829")}
genes = sorted(set.intersection(*(set(data.expression) for data in studies.values())))
cohorts = {
    name: survival_target(
        data.expression[genes], data.clinical, time="time", event="event"
    )
    for name, data in studies.items()
}
X, y = cohorts.pop("GSE51088")
model = make_pipeline(CohortAligner(), BlockRidgeCox()).fit(X, y)
print(f"Fitted on {len(X)} patients and {len(genes):,} genes.")

# %%
# Both other cohorts are on other scales, and would be refused. ``adapt=True`` gives
# their genes the means and SDs of training, which uses no outcome.
table = validate_models({"expression": model}, cohorts, times=3 * 365, adapt=True)
shown = table[table["metric"].isin(["concordance", "hazard_ratio"])]
columns = ["metric", "cohort", "n_events", "score", "score_low", "score_high"]
print(shown[columns].round(2).to_string(index=False))

# %%
# Each cohort has few deaths, and two cohorts say little about a third. The summary's
# interval is wide for both reasons: the model points the right way in both cohorts, and
# is not proven.
_, axes = plt.subplots(2, figsize=(8, 5), layout="constrained")
ValidationDisplay(table, metric="concordance").plot(ax=axes[0])
ValidationDisplay(table, metric="hazard_ratio").plot(ax=axes[1])
plt.show()
