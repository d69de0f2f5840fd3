"""
Do expression and copy number predict survival in melanoma?
===========================================================

Factors of two blocks, beside age and sex, in the ``melanoma_tcga`` cohort (see
:doc:`/guide/data` for where to get it).
"""

# %%
import matplotlib.pyplot as plt
from sklearn.pipeline import make_pipeline

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import load_cohort
from sklearn_omics.metrics import bootstrap_interval, concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.plotting import (
    HazardRatioDisplay,
    KaplanMeierDisplay,
    SurvivalRocDisplay,
    VarianceDisplay,
)
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import CoxRegression, survival_target

data = load_cohort("melanoma_tcga")
clinical = data.clinical[["age", "sex"]]
X = join_blocks({"expr": data.expression, "cna": data.copy_number, "clin": clinical})
X, y = survival_target(
    X, data.clinical, time="os_days", event="os_event", time_scale=1 / 365.25
)

# %%
# Every step, the factors too, is refitted in each fold.
model = make_pipeline(
    CohortAligner(), WithCovariates(MultipleFactorAnalysis(8)), CoxRegression()
)
risks = {
    "age and sex": cross_val_risk(CoxRegression(), X.filter(like="clin:"), y, cv=10),
    "with factors": cross_val_risk(model, X, y, cv=10),
}
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
for name, risk in risks.items():
    print(name, bootstrap_interval(concordance_index, y, risk, random_state=0))
    SurvivalRocDisplay.from_predictions(y, risk, time=5, name=name, ax=left)
KaplanMeierDisplay.from_predictions(y, risks["with factors"], n_groups=3, ax=right)
right.set(xlabel="Years", ylabel="Alive")

# %%
# The factors were found without the outcome, so their p-values are valid.
model.fit(X, y)
HazardRatioDisplay.from_estimator(model)
VarianceDisplay.from_estimator(model, X)
print(model[-1].check_proportional_hazards(model[:-1].transform(X), y).round(3))
plt.show()
