"""
Which gene states go with HER2-enriched breast cancer?
======================================================

The pipeline of Steinhoff, Pardo and Vingron (2009) on TCGA's breast cancers, whose
copy number is already segmented: filter the genes, call their states, map the states,
and lay the clinical covariates over the map.
"""

# %%
import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

from sklearn_omics import MCASupplementary, join_blocks
from sklearn_omics.datasets import fetch_breast_tcga
from sklearn_omics.feature_selection import (
    SelectCisCorrelated,
    SelectFeatures,
    variance_score,
)
from sklearn_omics.interpret import genes_for_state, over_representation
from sklearn_omics.plotting import GainLossDisplay, StateMapDisplay
from sklearn_omics.preprocessing import CopyNumberDiscretizer, FoldChangeDiscretizer

data = fetch_breast_tcga()
clinical = data.clinical[["pam50", "tp53", "age"]]
X = join_blocks(
    {"expr": data.expression, "cna": data.copy_number.dropna(axis=1), "clin": clinical}
)
GainLossDisplay.from_table(data.copy_number, data.positions)

# %%
# The source tries two filters: genes whose expression follows their copy number, and
# the most variable features of each block.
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
StateMapDisplay.from_estimator(
    models["correlation"], state="pam50=Her2", genes=["ERBB2"]
)

# %%
# The source selects the genes within an angle of the subtype on the map. The lists grow
# with the angle, and the two filters share few genes: each sees its own part of the
# data.
for angle in (5, 10, 15, 30):
    by_correlation, by_variance = (
        set(genes_for_state(model, "pam50=Her2", max_angle=angle)["gene"])
        for model in models.values()
    )
    print(
        f"Within {angle} degrees: {len(by_correlation)} genes by correlation, "
        f"{len(by_variance)} by variance, {len(by_correlation & by_variance)} by both"
    )

# %%
# Two axes are too few: the gain of ERBB2, which gives this subtype its name, lies well
# outside the wedge on the map. The default ranking uses five axes, and puts that gain
# first. Its best genes crowd on ERBB2's chromosome, 17, even among the filtered genes.
ranking = genes_for_state(models["correlation"], "pam50=Her2")
print(ranking.head(8).round(2))
chromosomes = data.positions["chromosome"]
enriched = over_representation(
    ranking["gene"][:25], chromosomes, universe=ranking["gene"]
)
print(enriched[["gene_set", "n_overlap", "expected", "p_adjusted"]].head(3).round(3))
plt.show()
