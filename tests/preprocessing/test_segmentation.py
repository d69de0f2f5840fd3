import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_omics.datasets import load_cohort, make_amplicons
from sklearn_omics.preprocessing import CircularBinarySegmentation
from sklearn_omics.preprocessing._segmentation._kernels import strongest_arc
from sklearn_omics.preprocessing._segmentation._p_values import stopping_boundary
from sklearn_omics.preprocessing._segmentation._solver import smooth_outliers


def read(reference, name):
    return pd.read_csv(
        reference / f"reference/cbs/{name}.tsv", sep="\t", dtype={"chromosome": str}
    )


def numbered_segments(name, **parameters):
    """Segment a cohort with its probes numbered from one, as the reference has them."""
    data = load_cohort(name)
    positions = data.cgh_features[["chromosome"]].assign(
        position=1 + np.arange(data.cgh.shape[1])
    )
    return (
        CircularBinarySegmentation(positions, **parameters)
        .fit(data.cgh)
        .segments(data.cgh)
    )


def breakpoints(segments):
    inner = segments[segments.duplicated(["sample", "chromosome"], keep="last")]
    return set(zip(inner["sample"], inner["end"], strict=True))


def pollack_jaccard(reference, seed=0):
    """Compare with the breakpoints that most of DNAcopy's runs have."""
    runs = read(reference, "pollack_breakpoint_runs").query("runs >= 2")
    theirs = set(zip(runs["sample"], runs["last_probe"], strict=True))
    ours = breakpoints(numbered_segments("breast_pollack", random_state=seed))
    return len(ours & theirs) / len(ours | theirs)


def split_share(n_probes, n_samples, seed):
    X = np.random.default_rng(seed).standard_normal((n_samples, n_probes))
    return (CircularBinarySegmentation().fit_transform(X).std(axis=1) > 1e-9).mean()


def test_coriell_has_dnacopys_breakpoints(reference):
    runs = read(reference, "coriell_breakpoint_runs").set_index(
        ["sample", "last_probe"]
    )["runs"]
    assert (
        set(runs.index[runs == 30])
        <= breakpoints(numbered_segments("coriell"))
        <= set(runs.index)
    )


def test_smoothing_and_undoing_equal_dnacopy(reference, cohort):
    data, expected = cohort("coriell"), read(reference, "coriell_smoothed_probes")
    chromosome, changed = pd.factorize(data.cgh_features["chromosome"])[0], []
    for row in data.cgh.to_numpy():
        seen = ~np.isnan(row)
        smoothed = smooth_outliers(row[seen], chromosome[seen])
        changed += smoothed[smoothed != row[seen]].tolist()
    assert_allclose(changed, expected["smoothed"], atol=1e-6)
    ours, theirs = (
        numbered_segments("coriell", smooth=True, undo_sd=3),
        read(reference, "coriell_smoothed_sdundo_segments"),
    )
    assert_array_equal(
        ours[["start", "end", "n_probes"]],
        theirs[["first_probe", "last_probe", "n_probes"]],
    )
    assert_allclose(ours["segment_mean"], theirs["mean"], atol=1e-7)


def test_pollack_agrees_with_dnacopy(reference):
    assert pollack_jaccard(reference) >= 0.97


@given(n_probes=st.integers(4, 300), seed=st.integers(0, 999))
def test_the_bounded_search_finds_the_strongest_arc(n_probes, seed):
    values = np.random.default_rng(seed).standard_t(3, n_probes)
    sums = np.append(0, (values - values.mean()).cumsum())
    best = max(
        np.square(sums[k:] - sums[:-k]).max() * n_probes / (k * (n_probes - k))
        for k in range(2, n_probes - 1)
    )
    assert strongest_arc(values)[:2] == pytest.approx((n_probes * values.var(), best))


@pytest.mark.parametrize("n_allowed", [0, 3, 30, 100])
def test_early_acceptance_errs_one_time_in_twenty(n_allowed):
    arrivals = np.sort(
        np.random.default_rng(0).uniform(0, 10_000, (20_000, n_allowed + 1))
    )
    assert (
        0.035
        < (arrivals > stopping_boundary(n_allowed, 10_000)).any(axis=1).mean()
        < 0.06
    )


@pytest.mark.parametrize("n_probes", [60, 500])
def test_noise_is_split_about_once_in_a_hundred(n_probes):
    assert 0.002 < split_share(n_probes, 2000, 0) < 0.016


def test_planted_segments_are_found_for_each_sample_alone():
    data = make_amplicons(noise=0.02, random_state=0)
    X = data.copy_number.mask(
        np.random.default_rng(0).random(data.copy_number.shape) < 0.05
    )
    X.iloc[1] = np.nan
    cbs = CircularBinarySegmentation(data.positions[::-1]).fit(X)
    segmented = cbs.transform(X)
    assert np.square(segmented - data.true_copy_number).mean(axis=None) < 0.002
    assert_array_equal(segmented.isna(), X.isna())
    assert_array_equal(cbs.transform(X[4:5]), segmented[4:5])
    assert_array_equal(cbs.set_params(n_jobs=2).transform(X), segmented)
    assert_allclose(cbs.transform(1e-6 * X + 1) - 1, 1e-6 * segmented, atol=1e-12)
    assert_array_equal(
        cbs.segments(X).groupby("sample", sort=False)["n_probes"].sum(),
        X.count(axis=1).drop("patient1"),
    )


def test_chromosome_23_is_x_and_probes_come_in_genome_order():
    X = pd.DataFrame([np.repeat([0.0, 1.0], 10)], ["a"]).add_prefix("probe")
    positions = pd.DataFrame(
        {"chromosome": np.repeat(["23", "chr2"], 10), "position": range(20)}, X.columns
    )
    cbs = CircularBinarySegmentation(positions).fit(X)
    segments = cbs.segments(X)
    assert segments["chromosome"].tolist() == ["2", "X"]
    assert segments["segment_mean"].tolist() == [1, 0]
    probes = cbs.probes(X)
    assert probes["position"].tolist() == [*range(10, 20), *range(10)]
    assert_array_equal(probes["value"], X.loc["a", probes.index])
