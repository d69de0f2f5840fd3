"""Weights, supplementary variables and unused text, in MFA and MCA alike."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_omics import MCASupplementary, MultipleFactorAnalysis, WaveletGSVDShaving
from sklearn_omics.datasets import make_multiomics

both = pytest.mark.parametrize("kind", [MultipleFactorAnalysis, MCASupplementary])


@pytest.fixture(scope="module")
def X():
    widths = {"expr": 30, "cna": 20}
    return np.sign(make_multiomics(60, n_features=widths, random_state=0).X.round())


@pytest.fixture(scope="module")
def grade(X):
    return pd.Series(np.where(X.iloc[:, 0] > 0, "high", "low"), X.index, name="grade")


def v_tests(model, X, grade, sample_weight=None):
    if isinstance(model, MCASupplementary):
        tables = model.tables(X, supplementary=grade, sample_weight=sample_weight)
        return tables.supplementary_v_tests
    tables = model.tables(X, supplementary={"clin": grade}, sample_weight=sample_weight)
    return tables.category_v_tests


@both
def test_only_the_ratios_of_weights_matter(kind, X, grade):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X))
    found = []
    for total in (1, 1.2, 60, 1000):
        scaled = weights * total / weights.sum()
        model = kind(2).fit(X, sample_weight=scaled)
        found.append(v_tests(model, X, grade, scaled))
    for other in found[1:]:
        assert_allclose(other, found[0])
    equal = np.full(len(X), 1.2 / len(X))
    model = kind(2).fit(X, sample_weight=equal)
    correlation = np.corrcoef(model.transform(X)[:, 0], grade == "high")[0, 1]
    assert_allclose(v_tests(model, X, grade, equal).iloc[0, 0], correlation * 59**0.5)


@both
def test_weights_and_variables_are_matched_by_id(kind, X, grade):
    weights = pd.Series(np.linspace(1, 3, len(X)), X.index)
    model = kind(2).fit(X, sample_weight=weights.to_numpy())
    shuffled = weights.sample(frac=1, random_state=0)
    for labelled in (shuffled, shuffled.to_dict()):
        scores = kind(2).fit_transform(X, sample_weight=labelled)
        assert_allclose(scores, model.transform(X))
    expected = v_tests(model, X, grade, weights.to_numpy())
    for side_table in (grade[::-1], grade[::-1].rename_axis("id").reset_index()):
        pd.testing.assert_frame_equal(v_tests(model, X, side_table, shuffled), expected)
    with pytest.raises(ValueError, match="sample_weight"):
        kind(2).fit(X, sample_weight=weights[1:])


@both
def test_a_patient_counts_once_in_a_v_test(kind, X, grade):
    model = kind(2).fit(X)
    twice = v_tests(model, pd.concat([X, X]), grade)
    assert_allclose(twice, v_tests(model, X, grade))


@pytest.mark.parametrize(
    "model",
    [
        MultipleFactorAnalysis(2, supplementary="clin"),
        MultipleFactorAnalysis(2, blocks=["expr", "cna"]),
        MCASupplementary(2, supplementary="clin"),
        WaveletGSVDShaving(blocks=["expr", "cna"]),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("error")
def test_unused_text_is_neither_saved_nor_checked(model, X, grade):
    names = [f"Surname{number % 55}" for number in range(len(X))]
    table = X.assign(**{"clin:name": names, "clin:grade": grade})
    saved = pickle.dumps(model.fit(table))
    assert b"Surname" not in saved
    others = table.assign(**{"clin:name": "Somebody", "clin:grade": "unknown"})
    assert_allclose(pickle.loads(saved).transform(others), model.transform(table))


def test_an_active_covariate_in_other_units_is_refused(X):
    age = np.random.default_rng(0).normal(60, 10, len(X))
    mfa = MultipleFactorAnalysis(2).fit(X.assign(**{"clin:age": age}))
    with pytest.raises(ValueError, match="clin:age"):
        mfa.transform(X.assign(**{"clin:age": 365 * age}))


def test_fit_transform_passes_y_on(X):
    class Listening(MultipleFactorAnalysis):
        def fit(self, X, y=None):
            self.heard = y
            return super().fit(X, y)

    model = Listening()
    y = np.arange(len(X))
    model.fit_transform(X, y)
    assert model.heard is y
