"""
Which subtypes are there, and do they matter?
=============================================

Bladder cancers from TCGA, with expression and mutations. Subtypes are learnt
from two thirds of the patients, and judged on the others.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_omics import SparseFactorModel, join_blocks
from sklearn_omics.datasets import fetch_bladder_tcga
from sklearn_omics.feature_selection import sam_test
from sklearn_omics.interpret import variance_explained
from sklearn_omics.plotting import KaplanMeierDisplay, VarianceDisplay
from sklearn_omics.survival import survival_target

data = fetch_bladder_tcga()
# The source's z-scores have long right tails, so take normal scores of the ranks.
expression = ndtri(data.expression.rank() / (len(data.expression) + 1))
X = join_blocks({"expr": expression, "mut": data.mutation})
train, new = train_test_split(X, test_size=1 / 3, random_state=0)

# %%
# The mutations get a Bernoulli likelihood. The heat map shows the major factors, and
# the table says in which blocks each has members. These factors belong to expression,
# and explain almost nothing of the mutations.
model = SparseFactorModel(30, random_state=0).fit(train)
VarianceDisplay.from_estimator(model, train)
print(model.likelihoods_)
print(model.block_activity()[model.major_])

# %%
# Every factor's scores have a variance near one, however little it explains. Before
# k-means, weight each by the root of its share of the blocks' variance.
shares = variance_explained(model, train).groupby("component", sort=False)["r2"].sum()
weights = np.sqrt(shares.clip(lower=0).to_numpy())
subtyper = make_pipeline(
    FrozenEstimator(model),
    FunctionTransformer(np.dot, kw_args={"b": np.diag(weights)}),
    KMeans(3, n_init=20, random_state=0),
).fit(train)
subtype = pd.Series(subtyper.predict(new), new.index).map("subtype {}".format)
print(subtype.value_counts().sort_index())

# %%
# Each subtype is set against the rest to find its markers. The subtypes were made from
# these same genes, so the statistic ranks them and its p-value proves nothing. One
# subtype is marked by the genes of immune cells.
markers = sam_test(new.filter(like="expr:"), subtype)
top = markers.sort_values("statistic", ascending=False).groupby("class").head(5)
print(top.sort_index(level="class", sort_remaining=False)["statistic"].round(1))

# %%
# Survival played no part in making the subtypes, so its test is a fair one. Here it
# finds no difference: clear subtypes need not be prognostic ones.
clinical = data.clinical.assign(years=data.clinical["time"] / 365.25)
followed, y = survival_target(new, clinical, time="years", event="event")
KaplanMeierDisplay.from_groups(y, subtype[followed.index], time_unit="years")
plt.show()
