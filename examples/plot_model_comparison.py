"""
Does any model add to age and stage?
====================================

The five decompositions and block ridge against the clinical covariates alone, in TCGA's
bladder cancers. Every model is refitted in the same folds.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    join_blocks,
)
from sklearn_omics.datasets import fetch_bladder_tcga
from sklearn_omics.model_selection import compare_models
from sklearn_omics.preprocessing import FoldChangeDiscretizer, WithCovariates
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

data = fetch_bladder_tcga()
expression = np.arcsinh(data.expression)  # the z-scores have long right tails
clinical = data.clinical[["age", "stage"]].dropna()
X = join_blocks({"expr": expression, "cna": data.copy_number, "clin": clinical})
X, y = survival_target(X, data.clinical, time="time", event="event")


# %%
# The covariates go round each decomposition, and only the components are penalised. MCA
# needs states, and the copy numbers are calls already.
def with_covariates(*steps):
    cox = CoxRegression(alpha="auto", unpenalized="clin")
    return make_pipeline(WithCovariates(make_pipeline(*steps)), cox)


models = {
    "Age and stage": make_pipeline(WithCovariates("drop"), CoxRegression()),
    "MFA": with_covariates(MultipleFactorAnalysis(10)),
    "MCA": with_covariates(FoldChangeDiscretizer(block="expr"), MCASupplementary(10)),
    "Sparse factors": with_covariates(SparseFactorModel(10, random_state=0)),
    "ICA": with_covariates(EnsembleICA(10, max_iter=1000, random_state=0)),
    "Shaving": with_covariates(WaveletGSVDShaving(10, denoise=False)),
    "Block ridge": BlockRidgeCox(),
}
table = compare_models(models, X, y, verbose=False)
concordance = table.query("metric == 'concordance'").set_index("model")
print(concordance[["score", "difference", "ci_low", "ci_high", "p_adjusted"]].round(3))

# %%
# Every gain is small, and none is significant once we allow for having tried several
# models, as ``p_adjusted`` does and the intervals do not. The folds are the default
# five repeats of five. A single repeat would be quicker, but its intervals are wider.
gains = concordance.drop("Age and stage").sort_values("difference")
_, ax = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
ax.hlines(gains.index, gains["ci_low"], gains["ci_high"])
ax.plot(gains["difference"], gains.index, "o")
ax.axvline(0, color="0.6", linestyle=":")
ax.set_xlabel("Gain in concordance over age and stage (95% CI)")
plt.show()
