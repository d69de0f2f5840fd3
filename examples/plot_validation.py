"""
Does a model hold in another cohort, on another platform?
=========================================================

A model of metastasis from ``breast_vdx`` (Affymetrix intensities), validated on
``breast_nki`` (two-colour log ratios), then used on one patient and published.
"""

# %%
import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

from sklearn_omics.datasets import load_cohort
from sklearn_omics.interpret import risk_report, signature_table
from sklearn_omics.io import aggregate_features
from sklearn_omics.metrics import bootstrap_interval, concordance_index
from sklearn_omics.plotting import KaplanMeierDisplay, SurvivalCalibrationDisplay
from sklearn_omics.preprocessing import CohortAligner, adapt_to_cohort
from sklearn_omics.survival import BlockRidgeCox, survival_target


def by_gene(name):
    data = load_cohort(name)
    X = aggregate_features(data.expression, data.expression_features["symbol"])
    return survival_target(
        X, data.clinical, time="dmfs_days", event="dmfs_event", time_scale=1 / 365.25
    )


(X, y), (X_new, y_new) = by_gene("breast_vdx"), by_gene("breast_nki")
shared = X.columns.intersection(X_new.columns)
model = make_pipeline(CohortAligner(), BlockRidgeCox()).fit(X[shared], y)

# %%
# As it stands, the other platform is refused. Adapting uses no outcome.
try:
    model.predict(X_new)
except ValueError as refusal:
    print(refusal)
model = adapt_to_cohort(model, X_new)
print(
    bootstrap_interval(concordance_index, y_new, model.predict(X_new), random_state=0)
)
KaplanMeierDisplay.from_estimator(model, X_new, y_new).ax_.set_xlabel("Years")
SurvivalCalibrationDisplay.from_estimator(model, X_new, y_new, time=5)

# %%
# One patient's report, and the model as a table.
print(risk_report(model, X_new.iloc[0], times=[5, 10]).round(2).T)
table = signature_table(model, times=5)
print(table["weight"].sort_values(key=abs).tail(), table.attrs)
plt.show()
