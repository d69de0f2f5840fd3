"""
Which factors predict death from bladder cancer, beside age and stage?
======================================================================

A Cox model of clinical covariates and of the axes that expression and copy number
share, in TCGA's bladder cancers. Unlike a ridge on every gene, it gives a hazard ratio
and a test for each term.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import fetch_bladder_tcga
from sklearn_omics.interpret import describe_components
from sklearn_omics.metrics import bootstrap_interval, concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.plotting import (
    HazardRatioDisplay,
    KaplanMeierDisplay,
    VarianceDisplay,
)
from sklearn_omics.preprocessing import WithCovariates
from sklearn_omics.survival import CoxRegression, survival_target

data = fetch_bladder_tcga()
expression = np.arcsinh(data.expression)  # the z-scores have long right tails
stage = data.clinical["stage"].map({1: "I or II", 2: "I or II", 3: "III", 4: "IV"})
clinical = data.clinical[["age"]].assign(stage=stage).dropna()
X = join_blocks({"expr": expression, "cna": data.copy_number, "clin": clinical})
X, y = survival_target(
    X, data.clinical, time="time", event="event", time_scale=1 / 365.25
)

# %%
# The axes are found without the outcome, so their p-values are valid. Age and stage
# matter far more than any axis. The table tests whether each hazard ratio stays the
# same over time, as the model assumes. That of one axis does not, so read it as an
# average over the follow-up.
model = make_pipeline(WithCovariates(MultipleFactorAnalysis(6)), CoxRegression())
model.fit(X, y)
HazardRatioDisplay.from_estimator(model)
print(model[-1].check_proportional_hazards(model[:-1].transform(X), y).round(3))

# %%
# What are these axes? Each has its share of the two blocks, and its strongest genes.
VarianceDisplay.from_estimator(model, X)
print(describe_components(model, X, n_shown=4).round(2).to_string())

# %%
# To judge the predictions, every step is refitted in each fold, the axes too.
risk = cross_val_risk(model, X, y, cv=10)
concordance = bootstrap_interval(concordance_index, y, risk, random_state=0)
print(f"Held-out concordance: {concordance}")
curves = KaplanMeierDisplay.from_predictions(y, risk, n_groups=3, time_unit="years")
curves.ax_.set_ylabel("Overall survival")
plt.show()
