"""Models that the first release saved."""

import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone

from sklearn_omics._core.models import walk
from sklearn_omics.preprocessing import WithCovariates
from tests.saved.models import FOLDER, N_TRAINING, cases, cohort, fitted, load, outputs
from tests.saved.pickles import foreign_globals

PATHS = sorted(FOLDER.glob("format1/*.joblib"))
each_file = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def assert_gives(model, X, expected):
    found = outputs(model, X)
    assert expected
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-9, atol=1e-10, err_msg=name)


@each_file
def test_it_gives_what_it_gave_also_after_saving_it_again(path):
    model, X, expected = load(path)
    assert_gives(model, X, expected)
    assert_gives(pickle.loads(pickle.dumps(model)), X, expected)


@each_file
def test_it_has_the_attributes_of_a_new_one_and_no_others(path):
    old, new = load(path)[0], fitted(path.stem)[0]
    for old_visit, new_visit in zip(walk(old), walk(new), strict=True):
        old_step, new_step = old_visit.step, new_visit.step
        assert not {name for name in vars(new_step) if not hasattr(old_step, name)}
        assert not {name for name in vars(old_step) if not hasattr(new_step, name)}
        assert old_step.format_version_ == new_step.format_version_


@each_file
def test_nothing_of_the_old_layout_is_left_in_it(path):
    model = load(path)[0]
    for visit in walk(model):
        assert not foreign_globals(visit.step)
        assert isinstance(clone(visit.step), BaseEstimator)


def test_a_search_keeps_its_scorers_and_can_be_fitted_again():
    search = load(FOLDER / "format1" / "search-scorers.joblib")[0]
    X, y = cases()["search-scorers"][1][:N_TRAINING], cohort()[3][:N_TRAINING]
    with warnings.catch_warnings(action="ignore"):
        again = clone(search).fit(X, y)
    for name in search.scoring:
        assert np.isfinite(again.cv_results_[f"mean_test_{name}"]).all()
    assert search.score(X, y) > 0.5


def test_a_level_that_is_now_read_as_missing_is_pointed_out():
    stage = pd.DataFrame({"stage": ["I", "II"] * 2})
    old = WithCovariates(covariates="stage").fit(stage)
    state = vars(old) | {"format_version_": 1}
    state["other_names_"] = state.pop("_other_names_")
    encoding = replace(old._encoding_, levels={0: ["I", "[Not Available]"]})
    state["encoding_"] = encoding
    with pytest.warns(UserWarning, match=r"'\[Not Available\]' as a category"):
        WithCovariates().__setstate__(state)
