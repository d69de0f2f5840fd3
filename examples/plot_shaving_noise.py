"""
How much noise can shaving take, with and without wavelets?
===========================================================

Three samples and 1,500 genes, of which 75 are amplified. Similarity is the share of a
method's genes that it also retains without noise. The paper's simulation is lost with
its supplement, so this one is a reconstruction, and the gain depends on it: the planted
runs of 25 genes suit wavelets.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from sklearn_omics import WaveletGSVDShaving
from sklearn_omics.datasets import make_amplicons
from sklearn_omics.metrics import percentage_similarity
from sklearn_omics.plotting import (
    AngularSpectrumDisplay,
    RetainedGenomeDisplay,
    RetainedHeatmapDisplay,
)

paper = {"angle": "min", "rank": "full"}
methods = {
    "paper, no wavelet": paper | {"denoise": False},
    "paper, spline wavelet": paper | {"denoise": True, "wavelet": "spline"},
    "default, no wavelet": {"denoise": False},
    "default": {},
}
variances = range(6)


def similarities(options, seed):
    kept = []
    for variance in variances:
        data = make_amplicons(3, amplitude=5, noise=variance, random_state=seed)
        model = WaveletGSVDShaving(
            n_features_to_select=75, center=False, positions=data.positions, **options
        )
        kept.append(model.fit(data.X).support_.reshape(2, -1))
    return [list(map(percentage_similarity, kept[0], noisy)) for noisy in kept]


_, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for name, options in methods.items():
    curves = np.mean([similarities(options, seed) for seed in range(10)], axis=0)
    for ax, curve, block in zip(
        axes, curves.T, ["Expression", "Copy number"], strict=True
    ):
        ax.plot(variances, curve, "o-", label=name)
        ax.set(title=block, xlabel="Noise variance", ylim=(0, 105))
axes[0].set_ylabel("Similarity (%)")
axes[1].legend(frameon=False)

# %%
# What the default retains from twenty samples.
data = make_amplicons(random_state=0)
model = WaveletGSVDShaving(2, n_features_to_select=75, positions=data.positions).fit(
    data.X
)
AngularSpectrumDisplay.from_estimator(model, data.X)
RetainedHeatmapDisplay.from_estimator(model, data.X)
RetainedGenomeDisplay.from_estimator(model)
plt.show()
