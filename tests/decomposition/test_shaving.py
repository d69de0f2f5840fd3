import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from sklearn_omics import WaveletGSVDShaving, join_blocks
from sklearn_omics.datasets import make_amplicons, make_multiomics
from sklearn_omics.decomposition import gsvd
from sklearn_omics.metrics import percentage_similarity
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import (
    CircularBinarySegmentation,
    WaveletDenoiser,
    WithCovariates,
)
from sklearn_omics.survival import CoxRegression, Pelora
from tests.contract import Contract


class TestContract(Contract):
    # Without positions, whether to denoise rests on a test of the columns' order.
    estimator = WaveletGSVDShaving(2, n_features_to_select=30, denoise=False)


def recall(seeds, *, shuffle=False, **parameters):
    """Return the share of the planted genes that each block retains."""
    shares = []
    for seed in seeds:
        data = make_amplicons(noise=(1, 3)[seed % 2], random_state=seed)
        genes = (
            data.positions.sample(frac=1, random_state=seed).index
            if shuffle
            else data.positions.index
        )
        X = join_blocks(
            {"expr": data.expression[genes], "cna": data.copy_number[genes]}
        )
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
    assert (recall(range(20)) > [0.87, 0.93]).all()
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
