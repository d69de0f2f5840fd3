"""
Where do breast cancers gain and lose DNA?
==========================================

Circular binary segmentation of the noisy CGH arrays of Pollack and others (2002).
"""

# %%
import matplotlib.pyplot as plt

from sklearn_omics.datasets import fetch_breast_pollack
from sklearn_omics.plotting import GainLossDisplay, SegmentsDisplay
from sklearn_omics.preprocessing import CircularBinarySegmentation

data = fetch_breast_pollack()
cbs = CircularBinarySegmentation(data.positions, smooth=True).fit(data.cgh)

# %%
# The cell line BT474 is known for its amplification of ERBB2. These are its highest
# segments, to compare with the place of that gene.
bt474 = data.cgh.loc[["BT474"]]
print(cbs.segments(bt474).nlargest(4, "segment_mean").round(2).to_string(index=False))
print(data.positions.query("symbol == 'ERBB2'"))

_, (top, bottom) = plt.subplots(2, figsize=(9, 5.5), layout="constrained")
SegmentsDisplay.from_estimator(cbs, bt474, ax=top)
SegmentsDisplay.from_estimator(cbs, bt474, chromosome="17", ax=bottom)

# %%
# ``transform`` replaces each probe by its segment's mean. Over the whole cohort, the
# commonest gains are on the long arms of chromosomes 1 and 8.
GainLossDisplay.from_table(cbs.transform(data.cgh), data.positions)
plt.show()
