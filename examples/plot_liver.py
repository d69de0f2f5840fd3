"""
Do shaving, Pelora and Cox predict survival in liver cancer?
============================================================

A published model for hepatocellular carcinoma has three steps: GSVD shaving shortens
the list of genes, Pelora groups them by the outcome, and Cox regression weighs the
groups. The paper describes no validation. We run the same steps, with our own settings,
on TCGA's liver cancers, and set the held-out AUC beside that of training.
"""

# %%
from functools import partial
from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.pipeline import make_pipeline

from sklearn_omics import WaveletGSVDShaving, join_blocks
from sklearn_omics.datasets import fetch_liver_tcga
from sklearn_omics.metrics import time_dependent_auc
from sklearn_omics.model_selection import cross_val_risk, permutation_test_risk
from sklearn_omics.plotting import RetainedGenomeDisplay, SurvivalRocDisplay
from sklearn_omics.preprocessing import WithCovariates
from sklearn_omics.survival import CoxRegression, Pelora, survival_target

data = fetch_liver_tcga()
clinical = data.clinical[["age", "sex"]]
X = join_blocks({"expr": data.expression, "cna": data.copy_number, "clin": clinical})
X, y = survival_target(
    X, data.clinical, time="os_days", event="os_event", time_scale=1 / 365.25
)
two_year_auc = partial(time_dependent_auc, times=2)


def make_model(angle, denoise):
    shaving = WaveletGSVDShaving(
        angle=angle, denoise=denoise, positions=data.positions, output="features"
    )
    return make_pipeline(
        WithCovariates(shaving), Pelora(2, horizon=2), CoxRegression(alpha=1.0)
    )


# %%
# The paper tries three angles, with and without wavelets. Every variant looks good
# in training, and none is as good on patients that it has not seen.
rows = {}
for angle, denoise in product(["max", "zero", "min"], ["auto", False]):
    model = make_model(angle, denoise)
    rows[angle, "wavelets" if denoise else "no wavelets"] = {
        "training": two_year_auc(y, model.fit(X, y).predict(X)),
        "held out": two_year_auc(y, cross_val_risk(model, X, y)),
    }
print(pd.DataFrame(rows).T.round(2))

# %%
# Cox's p-values are void once Pelora has seen the outcome, so we permute the outcomes
# and refit the whole Pipeline. We test the angle that the paper presents, because
# choosing the best row above would flatter the result. In so small a cohort, its
# held-out AUC cannot be told from chance.
model = make_model("max", "auto").fit(X, y)
test = permutation_test_risk(
    model, X, y, metric=two_year_auc, n_permutations=19, verbose=False
)
print(f"Held-out AUC at two years: {test.score:.2f}, p = {test.p_value:.2f}")

horizon = {"time": 2, "time_unit": "years"}
roc = SurvivalRocDisplay.from_predictions(
    y, model.predict(X), name="Training", **horizon
)
SurvivalRocDisplay.from_predictions(
    y, cross_val_risk(model, X, y), name="Held out", ax=roc.ax_, **horizon
)
RetainedGenomeDisplay.from_estimator(model)
plt.show()
