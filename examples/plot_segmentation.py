"""
Where do two cell lines gain and lose DNA?
==========================================

Circular binary segmentation of the ``coriell`` cell lines, whose karyotypes are known.
"""

# %%
import matplotlib.pyplot as plt

from sklearn_omics.datasets import load_cohort
from sklearn_omics.plotting import SegmentsDisplay
from sklearn_omics.preprocessing import CircularBinarySegmentation

data = load_cohort("coriell")
positions = data.cgh_features.assign(position=1000 * data.cgh_features["position_kb"])
cbs = CircularBinarySegmentation(positions, smooth=True, undo_sd=3).fit(data.cgh)
print(cbs.segments(data.cgh).query("abs(segment_mean) > 0.3").round(2))

# %%
# GM05296 gains part of chromosome 10 and loses part of 11; its X differs from the
# reference's. GM13330 gains the end of chromosome 1 and loses the end of 4.
_, axes = plt.subplots(2, figsize=(9, 5), layout="constrained")
for ax, sample in zip(axes, data.cgh.index, strict=True):
    SegmentsDisplay.from_estimator(cbs, data.cgh, sample, ax=ax)
plt.show()
