"""
How much noise can shaving take, with and without wavelets?
===========================================================

The simulation has three samples and 1,500 genes, of which 75 are amplified. Similarity
is the share of a method's genes that it also retains without noise. The supplement that
describes the paper's simulation is lost, so the details and the settings here are ours.
The gain depends on them: the planted runs of 25 genes suit wavelets.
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

# The full GSVD and the spline wavelet are the choices closest to the paper's.
full_gsvd = {"angle": "min", "rank": "full"}
methods = {
    "Full GSVD, no wavelet": full_gsvd | {"denoise": False},
    "Full GSVD, spline wavelet": full_gsvd | {"denoise": True, "wavelet": "spline"},
    "Default, no wavelet": {"denoise": False},
    "Default, Haar wavelet": {},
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


figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for name, options in methods.items():
    curves = np.mean([similarities(options, seed) for seed in range(10)], axis=0)
    for ax, curve, block in zip(
        axes, curves.T, ["Expression", "Copy number"], strict=True
    ):
        ax.plot(variances, curve, "o-", label=name)
        ax.set(title=block, xlabel="Noise variance", ylim=(0, 105))
axes[0].set_ylabel("Similarity (%)")
lines = axes[0].get_lines()
figure.legend(handles=lines, loc="outside lower center", ncols=2, frameon=False)

# %%
# With twenty samples and weaker amplicons, this is what the default retains.
data = make_amplicons(random_state=0)
model = WaveletGSVDShaving(n_features_to_select=75, positions=data.positions)
model.fit(data.X)
planted = model.members()["feature"].str.split(":").str[1].isin(data.genes)
print(f"{planted.mean():.0%} of the retained features are amplified genes.")
AngularSpectrumDisplay.from_estimator(model, data.X)
carriers = data.carriers.rename("amplified")
RetainedHeatmapDisplay.from_estimator(model, data.X, hue=carriers)
RetainedGenomeDisplay.from_estimator(model)
plt.show()
