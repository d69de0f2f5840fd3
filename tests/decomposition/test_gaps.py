"""Scoring rows with gaps, and filling the gaps in."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_omics import (
    EnsembleICA,
    MultipleFactorAnalysis,
    SparseFactorModel,
    join_blocks,
)
from sklearn_omics.datasets import make_multiomics

IMPUTERS = [
    MultipleFactorAnalysis(3),
    EnsembleICA(random_state=0),
    SparseFactorModel(random_state=0),
]
each_imputer = pytest.mark.parametrize(
    "estimator", IMPUTERS, ids=lambda estimator: type(estimator).__name__
)


def with_gaps(X, share=0.1, seed=0):
    return X.mask(np.random.default_rng(seed).random(X.shape) < share)


@pytest.fixture(scope="module")
def simulated():
    widths = {"expr": 90, "cna": 60}
    return make_multiomics(100, n_features=widths, effect=1.5, random_state=0).X


@each_imputer
def test_scores_of_real_rows_with_gaps_beat_mean_filling(estimator, cohort):
    data = cohort("breast_diablo")
    X = join_blocks({name: data[name] for name in ("expression", "mirna", "protein")})
    X = X.dropna().sample(frac=1, random_state=0)
    training, new = X[:120], X[120:]
    model = clone(estimator).fit(training)
    complete = model.transform(new)
    for share, ratio in {0.01: 1, 0.1: 0.5}.items():
        gapped = with_gaps(new, share)
        ours, filled = (
            np.square(model.transform(rows) - complete).sum()
            for rows in (gapped, gapped.fillna(training.mean()))
        )
        assert ours < min(ratio * filled, 0.03 * np.square(complete).sum())


@each_imputer
def test_impute_fills_cells_and_blocks_and_keeps_what_is_observed(estimator, simulated):
    model = clone(estimator).fit(with_gaps(simulated[:70]))
    new = simulated[70:]
    gapped = with_gaps(new, seed=1)
    gapped.iloc[:10, 90:] = np.nan
    before = gapped.copy()
    filled = model.impute(gapped)
    pd.testing.assert_frame_equal(gapped, before)
    assert filled.index.equals(new.index)
    assert_allclose(filled.where(gapped.notna()), gapped, rtol=0)
    errors = np.square(filled - new).to_numpy()
    guesses = np.square(new - simulated[:70].mean()).to_numpy()
    for cells in (np.s_[:10, 90:], gapped.isna().to_numpy()):
        assert errors[cells].mean() < 0.75 * guesses[cells].mean()


@each_imputer
def test_binary_columns_are_filled_with_probabilities(estimator, simulated):
    binary = simulated.columns.str.startswith("cna")
    X = simulated.copy()
    X.loc[:, binary] = (X.loc[:, binary] > X.loc[:, binary].quantile(0.8)).astype(float)
    filled = clone(estimator).fit(X).impute(with_gaps(X, 0.3))
    assert filled.loc[:, binary].stack().between(0, 1).all()
    assert not filled.loc[:, ~binary].stack().between(0, 1).all()


def test_categories_are_filled_but_supplementary_and_unseen_ones_are_left(simulated):
    first = MultipleFactorAnalysis(1).fit_transform(simulated)[:, 0]
    kind = pd.Series(np.where(first > 0, "high", "low"), simulated.index)
    X = simulated.assign(**{"path:kind": kind, "clin:age": first, "cna:empty": np.nan})
    mfa = MultipleFactorAnalysis(2, supplementary="clin").fit(X)
    new = X.iloc[first.argsort()[[0, -1, 50]]].assign(
        **{"path:kind": [None, None, "other"], "clin:age": np.nan}
    )
    with pytest.warns(UserWarning, match="path:kind=other"):
        filled = mfa.impute(new)
    assert filled["path:kind"].tolist() == ["low", "high", "other"]
    assert filled[["clin:age", "cna:empty"]].isna().all(axis=None)
