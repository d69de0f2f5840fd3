import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import median_filter
from sklearn.base import clone

from sklearn_omics.datasets import make_amplicons
from sklearn_omics.preprocessing import CircularBinarySegmentation, WaveletDenoiser

both = pytest.mark.parametrize("wavelet", ["haar", "spline"])


def test_one_haar_level_follows_its_formula():
    row = np.random.default_rng(0).standard_t(2, 200)
    sd = np.median(np.abs(np.diff(row))) / (0.6745 * np.sqrt(2))
    excess = row - median_filter(row, 5, mode="reflect")
    clean = np.pad(
        row - excess * np.clip((np.abs(excess) / sd - 2.5) / 1.25, 0, 1), 1, "edge"
    )
    half_steps = np.diff(clean) / 2
    lost = half_steps * np.minimum((2.5 * sd) ** 2 / (2 * half_steps**2 + 1e-300), 1)
    expected = clean[1:-1] + np.diff(lost) / 2
    assert_allclose(WaveletDenoiser(n_levels=1).fit_transform(row[None])[0], expected)


@both
def test_noise_and_outliers_go_and_gaps_stay(wavelet):
    data, rng = make_amplicons(noise=0.25, random_state=0), np.random.default_rng(0)
    X = data.copy_number + 10 * (rng.random(data.copy_number.shape) < 0.01)
    X = X.mask(rng.random(X.shape) < 0.1)
    smooth = WaveletDenoiser(wavelet, positions=data.positions).fit_transform(X)
    assert np.square(smooth - data.true_copy_number).mean(axis=None) < 0.07
    assert_array_equal(smooth.isna(), X.isna())


@both
def test_chromosomes_do_not_bleed_and_unlocated_features_pass(wavelet):
    data = make_amplicons(random_state=0)
    denoiser = WaveletDenoiser(wavelet, positions=data.positions[1:]).fit(
        data.copy_number
    )
    smooth, shifts = (
        denoiser.transform(data.copy_number),
        9.0 * data.positions["chromosome"],
    )
    assert_allclose(
        denoiser.transform(data.copy_number + shifts) - shifts, smooth, atol=1e-9
    )
    assert_array_equal(smooth["gene0"], data.copy_number["gene0"])


@both
@given(
    width=st.integers(1, 70),
    seed=st.integers(0, 999),
    scale=st.sampled_from([1e-90, 3, 1e90]),
)
def test_any_row_is_treated_alone_and_in_proportion(wavelet, width, seed, scale):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((3, width)) < 0.2, np.nan, rng.standard_normal((3, width)))
    denoiser = WaveletDenoiser(wavelet).fit(X)
    assert_allclose(
        denoiser.transform(scale * X[1:2]) / scale,
        denoiser.transform(X)[1:2],
        atol=1e-9,
    )


def test_a_segmented_row_is_unchanged():
    X = np.repeat([[0, 0.5, 3, 0]], [30, 20, 1, 30], axis=1)
    assert_array_equal(WaveletDenoiser().fit_transform(X), X)


def test_blocks_are_never_mixed():
    with pytest.raises(ValueError, match="block='expr'"):
        WaveletDenoiser().fit(make_amplicons(random_state=0).X)


@pytest.mark.parametrize("step", [WaveletDenoiser(), CircularBinarySegmentation()])
def test_named_genes_need_positions_and_an_array_counts_as_ordered(step):
    X = make_amplicons(4, random_state=0).copy_number.iloc[:, :60]
    entrez_ids = X.set_axis(7157 + 3 * np.arange(60), axis=1)
    for named in (X, entrez_ids):
        with pytest.raises(ValueError, match="Pass positions="):
            clone(step).fit(named)
    expected = clone(step).fit_transform(X.to_numpy())
    assert_array_equal(clone(step).fit_transform(pd.DataFrame(X.to_numpy())), expected)
    in_order = pd.DataFrame({"chromosome": 1, "position": range(60)}, X.columns)
    remedy = clone(step).set_params(positions=in_order)
    assert_array_equal(remedy.fit_transform(X), expected)
