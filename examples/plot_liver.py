"""
Do shaving, Pelora and Cox predict survival in liver cancer?
============================================================

The two-stage model of the hepatocellular paper, on ``liver_tcga``. The paper reports
the AUC on its training samples. We show the held-out AUC beside it.
"""

# %%
import warnings
from functools import partial
from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline

from sklearn_omics import WaveletGSVDShaving, join_blocks
from sklearn_omics.datasets import load_cohort
from sklearn_omics.metrics import time_dependent_auc
from sklearn_omics.model_selection import cross_val_risk, permutation_test_risk
from sklearn_omics.plotting import RetainedGenomeDisplay, SurvivalRocDisplay
from sklearn_omics.preprocessing import WithCovariates
from sklearn_omics.survival import CoxRegression, Pelora, survival_target

data = load_cohort("liver_tcga")
stage = data.clinical["stage"].dropna()
clinical = data.clinical[["age", "sex"]].assign(
    late_stage=stage.str.match("Stage (III|IV)").astype(float),
    grade=data.clinical["grade"].str[1].astype(float),
)
X = join_blocks({"expr": data.expression, "cna": data.copy_number, "clin": clinical})
X, y = survival_target(
    X, data.clinical, time="os_days", event="os_event", time_scale=1 / 365.25
)
# Each model would say that it imputes a few stages and grades.
warnings.filterwarnings("ignore", "Missing values of")


def two_stages(angle, denoise, horizon):
    shaving = WaveletGSVDShaving(
        angle=angle,
        denoise=denoise,
        positions=data.expression_features,
        output="features",
    )
    groups = Pelora(2, clinical="clin", horizon=horizon)
    return make_pipeline(WithCovariates(shaving), groups, CoxRegression(1.0))


# %%
# Every variant looks excellent in training, and none is nearly as good held out.
rows = {}
for angle, denoise, horizon in product(
    ["max", "zero", "min"], ["auto", False], [1, 2, 3]
):
    model = two_stages(angle, denoise, horizon)
    risks = {
        "training": model.fit(X, y).predict(X),
        "held out": cross_val_risk(model, X, y),
    }
    rows[angle, "wavelet" if denoise else "plain", horizon] = {
        name: time_dependent_auc(y, risk, horizon) for name, risk in risks.items()
    }
print(
    pd.DataFrame(rows).T.rename_axis(["angle", "denoising", "years"]).unstack().round(2)
)

# %%
# Cox's p-values are void once Pelora has seen the outcome, so we permute the whole
# Pipeline. We test the paper's own variant: choosing the best above would be a leak.
model = two_stages("max", "auto", 2)
auc = partial(time_dependent_auc, times=2)
test = permutation_test_risk(model, X, y, metric=auc, n_permutations=19, verbose=False)
print(f"Held-out AUC at two years: {test.score:.2f}, p = {test.p_value:.2f}")
display = SurvivalRocDisplay.from_predictions(
    y, model.fit(X, y).predict(X), time=2, name="training"
)
SurvivalRocDisplay.from_predictions(
    y, cross_val_risk(model, X, y), time=2, name="held out", ax=display.ax_
)
RetainedGenomeDisplay.from_estimator(model)
plt.show()
