"""
Is cross-validation enough?
===========================

Two studies gave breast cancer patients chemotherapy, one with a taxane (Hatzis and
others 2011) and one without (Desmedt and others 2011). A model of distant relapse
predicts well within the first study, and fails in the second.
"""

# %%
import matplotlib.pyplot as plt

from sklearn_omics.datasets import fetch_breast_chemo
from sklearn_omics.metrics import bootstrap_interval, concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.plotting import KaplanMeierDisplay, SurvivalCalibrationDisplay
from sklearn_omics.survival import BlockRidgeCox, survival_target

data = fetch_breast_chemo()
taxane = data.clinical["taxane"] == 1
outcome = {"time": "drfs_years", "event": "drfs_event"}
X, y = survival_target(data.expression[taxane], data.clinical, **outcome)
X_new, y_new = survival_target(data.expression[~taxane], data.clinical, **outcome)

# %%
# Cross-validation measures a model on new patients of the same kind. It cannot say how
# the model fares with other patients, another treatment or another laboratory.
held_out = cross_val_risk(BlockRidgeCox(), X, y, cv=10)
within = bootstrap_interval(concordance_index, y, held_out, random_state=0)
print(f"Concordance in the first study, cross-validated: {within}")

model = BlockRidgeCox().fit(X, y)
risk = model.predict(X_new)
elsewhere = bootstrap_interval(concordance_index, y_new, risk, random_state=0)
print(f"Concordance in the second study: {elsewhere}")

# %%
# The risk groups part in the first study, and not in the second.
left, right = plt.figure(figsize=(11, 5.5), layout="constrained").subfigures(1, 2)
left.suptitle("With a taxane, cross-validated")
KaplanMeierDisplay.from_predictions(y, held_out, time_unit="years", ax=left.subplots())
right.suptitle("Without a taxane")
KaplanMeierDisplay.from_estimator(
    model, X_new, y_new, time_unit="years", ax=right.subplots()
)

# %%
# Nor do the predicted chances come true there. The slope of a calibrated model is one.
SurvivalCalibrationDisplay.from_estimator(
    model, X_new, y_new, time=3, time_unit="years"
)
plt.show()
