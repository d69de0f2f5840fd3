"""
Does any model add to age, sex and stage?
=========================================

The five decompositions, block ridge and Coxnet against the clinical covariates alone,
on ``melanoma_tcga``. Every search is nested inside the folds. To run in a minute, the
example has one repeat of five folds; a study should take the default five repeats.
"""

# %%
import warnings

import matplotlib.pyplot as plt
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxnetSurvivalAnalysis

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    join_blocks,
)
from sklearn_omics.datasets import load_cohort
from sklearn_omics.model_selection import EventStratifiedKFold, compare_models
from sklearn_omics.preprocessing import (
    CopyNumberDiscretizer,
    FoldChangeDiscretizer,
    WithCovariates,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

data = load_cohort("melanoma_tcga")
stage = data.clinical["stage"].str.extract(r"Stage (0|IV|I+)[ABC]?$")[0]
stage = stage.map({"0": 0, "I": 1, "II": 2, "III": 3, "IV": 4})
clinical = data.clinical[["age", "sex"]].assign(stage=stage)
X = join_blocks({"expr": data.expression, "cna": data.copy_number, "clin": clinical})
X, y = survival_target(X, data.clinical, time="os_days", event="os_event")
# The models would say that they impute stage, or meet a rare gene state.
warnings.filterwarnings("ignore", "Missing values of|These categories")


def tuned(estimator, grid):
    return GridSearchCV(estimator, grid, cv=EventStratifiedKFold(3))


def with_factors(*steps):
    # The penalty is tuned on the factors, which never see the outcome.
    cox = tuned(CoxRegression(), {"alpha": [1, 10, 100]})
    return make_pipeline(WithCovariates(make_pipeline(*steps)), StandardScaler(), cox)


states = FoldChangeDiscretizer(block="expr"), CopyNumberDiscretizer(block="cna")
coxnet = CoxnetSurvivalAnalysis(l1_ratio=0.5, fit_baseline_model=True)
models = {
    "clinical": make_pipeline(WithCovariates("drop"), CoxRegression()),
    "MFA": with_factors(MultipleFactorAnalysis(10)),
    "MCA": with_factors(*states, MCASupplementary(10)),
    "sparse factors": with_factors(SparseFactorModel(10, random_state=0)),
    "ICA": with_factors(EnsembleICA(10, random_state=0)),
    "shaving": with_factors(WaveletGSVDShaving(10, denoise=False)),
    "block ridge": BlockRidgeCox(),
    "Coxnet": tuned(
        make_pipeline(WithCovariates(), SimpleImputer(), StandardScaler(), coxnet),
        {"coxnetsurvivalanalysis__alphas": [[0.1], [0.15], [0.2]]},
    ),
}
table = compare_models(models, X, y, cv=5, times=[3 * 365, 5 * 365], verbose=False)
print(table[["metric", "model", "score", "difference", "p_adjusted"]].round(3))

# %%
# The intervals are wide: 213 deaths cannot rank these models.
gains = table.query("metric == 'concordance' and model != 'clinical'")
_, ax = plt.subplots(figsize=(6, 3.4), layout="constrained")
ax.hlines(gains["model"], gains["ci_low"], gains["ci_high"])
ax.plot(gains["difference"], gains["model"], "o")
ax.axvline(0, color="0.6", linestyle=":")
ax.set_xlabel("Gain in concordance over the clinical covariates")
plt.show()
