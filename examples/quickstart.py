"""
Can genes and clinical data predict metastasis?
===============================================

The whole job on the breast cancer cohort that scikit-survival bundles (GSE7390;
Desmedt et al. 2007): join the blocks, tune a model, measure it on patients it never
saw, and save it.
"""

# %%
# Two blocks become one table, with columns such as ``clin:age``.
import joblib
import matplotlib.pyplot as plt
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
from sklearn_omics.survival import CoxRegression

table, y = load_breast_cancer()
clinical = table[["age", "size", "er", "grade"]]
clinical = clinical.assign(grade=clinical["grade"].mask(clinical["grade"] == "unkown"))
X = join_blocks({"gene": table.drop(columns=clinical.columns), "clin": clinical})

# %%
# The search is itself inside the cross-validation, so tuning cannot flatter the result.
model = make_pipeline(CohortAligner(), MultipleFactorAnalysis(), CoxRegression(alpha=1))
search = GridSearchCV(
    model,
    {"multiplefactoranalysis__n_components": [2, 5, 10]},
    cv=EventStratifiedKFold(5),
)
risk = cross_val_risk(search, X, y, cv=10)

five_years = 5 * 365
concordance = bootstrap_interval(concordance_index, y, risk, random_state=0)
auc = bootstrap_interval(time_dependent_auc, y, risk, times=five_years, random_state=0)
print(f"Held-out concordance:   {concordance}")
print(f"Held-out five-year AUC: {auc}")

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
SurvivalRocDisplay.from_predictions(y, risk, time=five_years, ax=left)
KaplanMeierDisplay.from_predictions(y, risk, ax=right)
right.set(xlabel="Days", ylabel="Free of metastasis")
figure.savefig("quickstart.png", dpi=120)

# %%
# The final model is tuned on everyone. Reloaded, it takes its columns in any order.
joblib.dump(search.fit(X, y).best_estimator_, "quickstart.joblib")
reloaded = joblib.load("quickstart.joblib")
print(f"Chosen: {search.best_params_}")
print(f"Risks of three patients: {reloaded.predict(X.iloc[:3, ::-1]).round(2)}")
print("Saved quickstart.png and quickstart.joblib")
