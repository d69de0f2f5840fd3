import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from sklearn_omics import WaveletGSVDShaving, join_blocks
from sklearn_omics.datasets import make_amplicons, make_multiomics
from sklearn_omics.decomposition import gsvd
from sklearn_omics.decomposition._shaving._order import is_sorted_by_name
from sklearn_omics.metrics import percentage_similarity
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import (
    CircularBinarySegmentation,
    WaveletDenoiser,
    WithCovariates,
)
from sklearn_omics.survival import CoxRegression, Pelora
from tests.contract import Contract
from tests.decomposition.recovery import one_factor_in_three_blocks


class TestContract(Contract):
    # Without positions, whether to denoise rests on a test of the columns' order.
    estimator = WaveletGSVDShaving(2, n_features_to_select=30, denoise=False)


# Ways in which one sample, a row of both blocks, goes wrong.
WILD = {
    "noisy": lambda row, rng: row + 8 * rng.standard_normal(len(row)),
    "rescaled": lambda row, rng: 10 * row,
    "shifted": lambda row, rng: row + 5,
    "amplified": lambda row, rng: row + 8 * (np.arange(len(row)) % 1500 < 150),
}


def recall(seeds, *, shuffle=False, n_samples=20, wild=None, **parameters):
    """Return the share of the planted genes that each block retains."""
    shares = []
    for seed in seeds:
        data = make_amplicons(n_samples, noise=(1, 3)[seed % 2], random_state=seed)
        genes = (
            data.positions.sample(frac=1, random_state=seed).index
            if shuffle
            else data.positions.index
        )
        X = join_blocks(
            {"expr": data.expression[genes], "cna": data.copy_number[genes]}
        )
        if wild:
            values = X.to_numpy(copy=True)
            values[-1] = WILD[wild](values[-1], np.random.default_rng(seed))
            X = pd.DataFrame(values, X.index, X.columns)
        model = WaveletGSVDShaving(n_features_to_select=75, **parameters).fit(X)
        shares.append(
            model.support_.reshape(2, -1)[:, genes.isin(data.genes)].mean(axis=1)
        )
    return np.mean(shares, axis=0)


def plain_shave(A, B, target, decompose, pick):
    """Shave by a whole GSVD in every round, as the paper does."""
    blocks = [matrix - matrix.mean(axis=1, keepdims=True) for matrix in (A, B)]
    blocks = [matrix / np.linalg.norm(matrix) for matrix in blocks]
    kept = [np.arange(len(matrix)) for matrix in blocks]
    while max(map(len, kept)) > target:
        patterns, angles = decompose(*blocks)
        for side, matrix in enumerate(blocks):
            order = np.argsort(-np.abs(matrix @ patterns[:, pick(angles)]))
            order = order[: max(int(0.9 * len(order)), target)]
            blocks[side], kept[side] = matrix[order], kept[side][order]
    return np.sort(np.concatenate([kept[0], len(A) + kept[1]]))


@pytest.mark.parametrize(
    ("angle", "pick"),
    [("max", np.argmax), ("min", np.argmin), ("zero", lambda a: np.abs(a).argmin())],
)
def test_full_rank_equals_a_plain_shave(angle, pick):
    X = np.random.default_rng(0).standard_normal((12, 700))
    model = WaveletGSVDShaving(
        blocks=[400, 300], angle=angle, rank="full", denoise=False
    ).fit(X)
    expected = plain_shave(
        X.T[:400], X.T[400:], 50, lambda *pair: gsvd(*pair)[2::3], pick
    )
    assert_array_equal(model.get_support(indices=True), expected)


def test_wavelets_raise_the_recall_and_do_no_harm_out_of_order():
    assert (recall(range(20)) > [0.9, 0.95]).all()
    assert (recall(range(20), denoise=False) < 0.6).all()
    assert_array_equal(
        recall(range(10), shuffle=True), recall(range(10), shuffle=True, denoise=False)
    )


@pytest.mark.parametrize(
    ("angle", "start", "expected"),
    [("max", 0, np.pi / 4), ("zero", 75, 0), ("min", 450, -np.pi / 4)],
)
def test_each_angle_finds_its_planted_pattern(angle, start, expected):
    rng = np.random.default_rng(0)
    X, (first, shared, second) = (
        rng.standard_normal((60, 600)),
        np.linalg.qr(rng.standard_normal((60, 3)))[0].T[..., None] * 10,
    )
    X[:, :75] += first
    X[:, np.r_[75:150, 375:450]] += shared
    X[:, 450:525] += second
    model = WaveletGSVDShaving(
        blocks=2, n_features_to_select=75, angle=angle, denoise=False
    ).fit(X)
    assert model.support_[0, start : start + 75].mean() > 0.9
    assert model.angles_[0] == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("shape", [(20, 400), (400, 60), (200, 900)])
def test_training_scores_are_orthonormal_patterns(shape):
    X = np.random.default_rng(0).standard_normal(shape)
    model = WaveletGSVDShaving(3, blocks=2, n_features_to_select=(20, 10))
    scores = model.fit_transform(X)
    assert_allclose(scores.T @ scores / len(X), np.eye(3), atol=1e-8)
    assert model.support_.reshape(3, 2, -1).sum(axis=2).tolist() == [[20, 10]] * 3


def test_positions_order_the_columns_and_segments_are_left_alone():
    data = make_amplicons(random_state=0)
    model = WaveletGSVDShaving(positions=data.positions, output="features")
    features = model.fit_transform(data.X)
    smooth = WaveletDenoiser(positions=data.positions, block="cna").fit_transform(
        data.X
    )
    assert_allclose(
        features.filter(like="cna:"), smooth[features.filter(like="cna:").columns]
    )
    shuffled = model.fit_transform(data.X.sample(frac=1, axis=1, random_state=0))
    assert percentage_similarity(features.columns, shuffled.columns) == 100
    assert model.project(data.X).columns.equals(shuffled.columns)
    segmented = CircularBinarySegmentation(
        positions=data.positions, block="cna"
    ).fit_transform(data.X)
    assert WaveletGSVDShaving().fit(segmented).denoised_ == {"expr": True, "cna": False}


def test_a_denoised_row_scores_the_same_alone():
    X = make_amplicons(random_state=0).X
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    model = WaveletGSVDShaving(2).fit(X)
    assert all(model.denoised_.values())
    assert_allclose(model.transform(X[3:4]), model.transform(X)[3:4])


def test_the_papers_pipeline_runs_with_covariates():
    data = make_multiomics(60, clinical=True, effect=2, random_state=0)
    with pytest.raises(ValueError, match=r"two blocks.*WithCovariates"):
        WaveletGSVDShaving().fit(data.X)
    shaving = WithCovariates(
        WaveletGSVDShaving(3, output="features", n_features_to_select=10)
    )
    model = make_pipeline(
        shaving, Pelora(2, clinical="clin", horizon="median"), CoxRegression(1.0)
    )
    assert np.corrcoef(cross_val_risk(model, data.X, data.y), data.risk)[0, 1] > 0.7


def test_the_first_breast_component_holds_erbb2(cohort):
    data = cohort("breast_pollack")
    X, positions = (
        join_blocks({"expr": data.expression, "cgh": data.cgh}),
        data.cgh_features,
    )
    kept = (
        WaveletGSVDShaving(positions=positions)
        .fit(X)
        .members()["feature"]
        .str.split(":", n=1)
    )
    assert {
        block for block, clone in kept if positions.loc[clone, "symbol"] == "ERBB2"
    } == {"expr", "cgh"}


@pytest.mark.parametrize("wild", WILD)
def test_one_wild_sample_does_not_become_the_component(wild):
    seeds = range(0, 8, 2)
    clean = recall(seeds, n_samples=14)
    assert (recall(seeds, n_samples=14, wild=wild) > clean - 0.1).all()


@pytest.mark.parametrize(("angle", "side"), [("max", 1), ("min", -1)])
def test_an_extreme_angle_looks_past_the_other_blocks_strong_patterns(angle, side):
    rng = np.random.default_rng(0)
    weak, strong = rng.standard_normal((2, 40, 400))
    strong += rng.standard_normal((40, 4)) @ rng.standard_normal((4, 400))
    pattern = rng.standard_normal(40)
    weak[:, :50] += pattern[:, None]
    X = np.hstack([weak, strong][::side])
    model = WaveletGSVDShaving(blocks=2, angle=angle, denoise=False).fit(X)
    assert side * model.angles_[0] > 0.3
    assert abs(np.corrcoef(model.transform(X)[:, 0], pattern)[0, 1]) > 0.9


@pytest.mark.parametrize("name", ["liver_tcga", "breast_tcga"])
def test_angle_zero_ends_shared_on_real_cohorts(name, cohort):
    data = cohort(name)
    X = join_blocks({"expr": data.expression, "cna": data.copy_number})[:100]
    zero, *others = (
        WaveletGSVDShaving(angle=angle).fit(X) for angle in ("zero", "max", "min")
    )
    assert abs(zero.angles_[0]) < min(0.3, *(abs(fit.angles_[0]) for fit in others))
    # The angle is no accident of mixing: each block's features show the same pattern.
    smooth = zero.smooth(X)
    parts = (smooth - smooth.mean()) * zero.components_[0]
    first, second = (
        parts.filter(like=block).sum(axis=1) for block in ("expr:", "cna:")
    )
    assert first.corr(second) > 0.4


def test_angle_zero_adds_no_noise_to_balance_an_uneven_pattern():
    rng = np.random.default_rng(0)
    shared, own_first, own_second = rng.standard_normal((3, 200, 1))
    first, second = rng.standard_normal((2, 200, 150))
    first[:, :30] += 0.75 * shared
    second[:, :30] += 0.5 * shared
    first[:, 40:100] += own_first
    second[:, 40:100] += own_second
    model = WaveletGSVDShaving(
        blocks=2, n_features_to_select=30, angle="zero", denoise=False
    )
    scores = model.fit_transform(np.hstack([first, second]))
    assert abs(np.corrcoef(scores.T, shared.T)[0, 1]) > 0.85
    assert 0 < model.angles_[0] < 0.3


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_first_of_equal_columns_are_kept_in_a_tall_table(dtype):
    rng = np.random.default_rng(0)
    pattern = rng.standard_normal((300, 1))
    genes = pattern + rng.standard_normal((300, 40))
    segments = pattern * [2, 0, 0, 0] + rng.standard_normal((300, 4))
    X = np.hstack([genes, segments.repeat(10, axis=1)]).astype(dtype)
    model = WaveletGSVDShaving(3, blocks=2, n_features_to_select=3, denoise=False)
    for support in model.fit(X).support_:
        assert (np.flatnonzero(support[40:]) % 10).tolist() == [0, 1, 2]


def test_named_genes_out_of_genome_order_are_never_smoothed(cohort):
    expression = cohort("liver_tcga").expression
    X = join_blocks(
        {"first": expression.iloc[:, ::2], "second": expression.iloc[:, 1::2]}
    )
    assert all(WaveletGSVDShaving().fit(X).denoised_.values())
    # In alphabetical order, neighbours agree as well: they are gene families.
    for other in (X.sort_index(axis=1), X.sample(frac=1, axis=1, random_state=0)):
        assert not any(WaveletGSVDShaving().fit(other).denoised_.values())
        with pytest.raises(ValueError, match="positions="):
            WaveletGSVDShaving(denoise=True).fit(other)


@pytest.mark.parametrize(
    ("pattern", "step", "expected"),
    [
        ("gene{:04d}", 1, False),
        ("chr1:{:09d}", 5000, False),
        ("ENSG{:011d}", 37, True),
        ("{:06d}_s_at", 11, True),
    ],
)
def test_sorted_names_tell_the_place_only_if_serial_or_loci(pattern, step, expected):
    names = np.array([pattern.format(step * n) for n in range(500)], dtype=object)
    assert is_sorted_by_name(names) == expected


def test_a_bare_array_counts_as_ordered():
    X = np.random.default_rng(0).standard_normal((10, 200))
    assert all(WaveletGSVDShaving(blocks=2, denoise=True).fit(X).denoised_.values())


def test_the_dominant_pattern_of_three_blocks():
    X, factor = one_factor_in_three_blocks()
    model = WaveletGSVDShaving(n_features_to_select=[10, 20, 30]).fit(X)
    assert model.support_.reshape(3, -1).sum(axis=1).tolist() == [10, 20, 30]
    assert abs(np.corrcoef(model.transform(X)[:, 0], factor)[0, 1]) > 0.98
    with pytest.raises(ValueError, match="two blocks"):
        WaveletGSVDShaving(angle="max").fit(X)


def test_absent_genes_do_not_shift_the_cohort():
    data = make_amplicons(60, noise=0.1, random_state=0)
    X = data.X + np.random.default_rng(0).normal(8, 1, 3000)
    model = WaveletGSVDShaving(positions=data.positions).fit(X)
    with pytest.warns(UserWarning, match="coverage"):
        assert (
            abs(
                model.project(X.sample(frac=0.9, axis=1, random_state=0)).mean().iloc[0]
            )
            < 0.02
        )
