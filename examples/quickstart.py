"""
Can genes and clinical data predict metastasis?
===============================================

The whole job on the breast cancer cohort that scikit-survival bundles (GSE7390;
Desmedt et al. 2007): join the blocks, tune a model, measure it on patients it never
saw, and save it.
"""

# %%
# Two blocks become one table, with columns such as ``clin:age``. The source spells a
# missing grade "unkown".
import joblib
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv.datasets import load_breast_cancer

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.metrics import (
    bootstrap_interval,
    concordance_index,
    time_dependent_auc,
)
from sklearn_omics.model_selection import EventStratifiedKFold, cross_val_risk
from sklearn_omics.plotting import KaplanMeierDisplay, SurvivalRocDisplay
from sklearn_omics.preprocessing import CohortAligner
from sklearn_omics.survival import CoxRegression, survival_target

table, records = load_breast_cancer()
clinical = table[["age", "size", "er", "grade"]]
clinical = clinical.assign(grade=clinical["grade"].mask(clinical["grade"] == "unkown"))
X = join_blocks({"gene": table.drop(columns=clinical.columns), "clin": clinical})

# %%
# The outcome is a distant metastasis within ten years. Follow-up is censored there: a
# patient whose metastasis came later counts as free of it at ten years. Every
# result below is about those ten years alone. Over the whole follow-up the model ranks
# the patients less well, and its two risk groups do not differ significantly.
years = records["t.tdm"] / 365.25
follow_up = pd.DataFrame(
    {"years": years.clip(max=10), "metastasis": records["e.tdm"] & (years <= 10)}
)
X, y = survival_target(X, follow_up, time="years", event="metastasis")

# %%
# The search is itself inside the cross-validation, so tuning cannot flatter the result.
model = make_pipeline(
    CohortAligner(), MultipleFactorAnalysis(), CoxRegression(alpha="auto")
)
search = GridSearchCV(
    model,
    {"multiplefactoranalysis__n_components": [2, 5, 10]},
    cv=EventStratifiedKFold(5),
)
risk = cross_val_risk(search, X, y, cv=10)

resampling = {"n_resamples": 1000, "random_state": 0}  # as in the figure below
concordance = bootstrap_interval(concordance_index, y, risk, **resampling)
auc = bootstrap_interval(time_dependent_auc, y, risk, times=5, **resampling)
print(f"Held-out concordance:   {concordance}")
print(f"Held-out five-year AUC: {auc}")

# %%
# Each Display gets a subfigure, so that the table of one does not shrink the other.
figure = plt.figure(figsize=(11, 5), layout="constrained")
left, right = figure.subfigures(1, 2)
SurvivalRocDisplay.from_predictions(
    y, risk, time=5, time_unit="years", ax=left.subplots()
)
curves = KaplanMeierDisplay.from_predictions(
    y, risk, time_unit="years", ax=right.subplots()
)
curves.ax_.set_ylabel("Free of metastasis")
figure.savefig("quickstart.png", dpi=120)

# %%
# The final model is tuned on everyone. Reloaded, it takes its columns in any order.
joblib.dump(search.fit(X, y).best_estimator_, "quickstart.joblib")
reloaded = joblib.load("quickstart.joblib")
print(f"Chosen: {search.best_params_}")
print(f"Risks of three patients: {reloaded.predict(X.iloc[:3, ::-1]).round(2)}")
print("Saved quickstart.png and quickstart.joblib")
