"""
Which gene states go with basal breast cancer?
==============================================

The pipeline of Steinhoff, Pardo and Vingron (2009) on ``breast_tcga``, whose copy
number is already segmented: filter, call gene states, map them, and lay the clinical
covariates over the map.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline

from sklearn_omics import MCASupplementary, join_blocks
from sklearn_omics.datasets import load_cohort
from sklearn_omics.feature_selection import (
    SelectCisCorrelated,
    SelectFeatures,
    variance_score,
)
from sklearn_omics.interpret import genes_for_state, over_representation
from sklearn_omics.plotting import GainLossDisplay, StateMapDisplay
from sklearn_omics.preprocessing import CopyNumberDiscretizer, FoldChangeDiscretizer

data = load_cohort("breast_tcga")
clinical = data.clinical[["pam50", "tp53", "age"]]
X = join_blocks(
    {"expr": data.expression, "cna": data.copy_number.dropna(axis=1), "clin": clinical}
)
GainLossDisplay.from_table(data.copy_number, data.copy_number_features)

filters = {
    "correlation": SelectCisCorrelated(100),
    "variance": SelectFeatures(variance_score, k=100, block=["expr", "cna"]),
}
models = {
    name: make_pipeline(
        selector,
        FoldChangeDiscretizer(block="expr"),
        CopyNumberDiscretizer(block="cna"),
        MCASupplementary(supplementary="clin", method="burt"),
    ).fit(X)
    for name, selector in filters.items()
}
StateMapDisplay.from_estimator(models["correlation"], state="pam50=Basal")

# %%
# The slides select by angle. The lists grow with the angle, and the two filters share
# few genes: each sees its own part of the data.
lists = {
    (name, angle): set(genes_for_state(model, "pam50=Basal", max_angle=angle)["gene"])
    for name, model in models.items()
    for angle in (5, 10, 15, 30)
}
print(pd.DataFrame({a: {b: len(lists[a] & lists[b]) for b in lists} for a in lists}))

# %%
# The ranking weighs strength too, and needs no angle. Its universe is the filtered
# genes.
ranking = genes_for_state(models["correlation"], "pam50=Basal")
print(ranking.head(8).round(2))
chromosomes = data.expression_features["chromosome"]
enriched = over_representation(
    ranking["gene"][:25], chromosomes, universe=ranking["gene"]
)
print(enriched[["gene_set", "n_overlap", "expected", "p_adjusted"]].head(3).round(3))
plt.show()
