"""
Which subtype is this tumour, when one block was not measured?
==============================================================

The breast cancers of mixOmics' DIABLO vignette: 150 with mRNA, miRNA and proteins to
learn from, and 70 without proteins to predict. The subtype is itself defined from
expression, so this is an easy task.
"""

# %%
import matplotlib.pyplot as plt
from sklearn.metrics import ConfusionMatrixDisplay, balanced_accuracy_score

from sklearn_omics import join_blocks
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.datasets import fetch_breast_diablo
from sklearn_omics.model_selection import compare_models, cross_val_risk
from sklearn_omics.plotting import SurvivalRocDisplay

data = fetch_breast_diablo()
X = join_blocks({"mrna": data.expression, "mirna": data.mirna, "protein": data.protein})
subtype = data.clinical["subtype"]
train = data.clinical["split"] == "train"

model = BlockRidgeClassifier(class_weight="balanced").fit(X[train], subtype[train])
print(model.block_weights_.round(2))

# %%
# The test patients' proteins are NaN, which needs no special step.
predicted = model.predict(X[~train])
error = 1 - balanced_accuracy_score(subtype[~train], predicted)
print(f"Balanced error on the test patients: {error:.3f}")
ConfusionMatrixDisplay.from_predictions(subtype[~train], predicted, cmap="Blues")

# %%
# Within the training patients, each is scored by a model that never saw it.
scores = cross_val_risk(model, X[train], subtype[train], cv=10)
SurvivalRocDisplay.from_predictions(subtype[train], scores)

# %%
# Do the other blocks add to mRNA? Both models see the same folds.
models = {
    "mRNA": BlockRidgeClassifier(["mrna"], class_weight="balanced"),
    "three blocks": BlockRidgeClassifier(class_weight="balanced"),
}
comparison = compare_models(models, X[train], subtype[train])
print(comparison[["metric", "model", "score", "difference", "p_value"]].round(3))

# %%
# The features that speak most for each subtype, for one standard deviation of each.
spread = X[train].std()
for name, coef in zip(model.classes_, model.coef_, strict=True):
    print(name, (spread * coef).nlargest(5).index.tolist())
plt.show()
