"""What scikit-learn's common checks ask, for estimators with a survival outcome."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.saving import rewrite


class SurvivalChecks:
    estimator = None

    def test_parameters(self):
        for check in (
            estimator_checks.check_no_attributes_set_in_init,
            estimator_checks.check_parameters_default_constructible,
            estimator_checks.check_get_params_invariance,
            estimator_checks.check_set_params,
            estimator_checks.check_estimator_repr,
        ):
            check(type(self.estimator).__name__, clone(self.estimator))
        assert vars(clone(self.estimator)) == vars(self.estimator)

    def test_fit_returns_self_and_adds_only_fitted_attributes(self, study):
        model = clone(self.estimator)
        with pytest.raises(NotFittedError):
            model.predict(study.X)
        assert model.fit(study.X, study.y) is model
        assert all(
            name.endswith("_") for name in vars(model).keys() - model.get_params()
        )
        assert model.feature_names_in_.tolist() == study.X.columns.tolist()

    def test_columns_are_strict(self, study):
        model = clone(self.estimator).fit(study.X, study.y)
        with pytest.raises(ValueError, match="same order"):
            model.predict(study.X.iloc[:, ::-1])

    def test_containers_orders_and_pickles_agree(self, study):
        X, y = study.X, study.y
        model = clone(self.estimator).fit(X, y)
        risk, frame = model.predict(X), pd.DataFrame(y, X.index)[["time", "event"]]
        for same in (
            clone(model).fit(pl.from_pandas(X), pl.from_pandas(frame)),
            clone(model).fit(X[::-1], frame[::-1]),
            pickle.loads(pickle.dumps(model)),
        ):
            assert_allclose(same.predict(X), risk, atol=1e-7)
        assert_allclose(model.predict(X[4:5]), risk[4])
        assert b"patient" not in pickle.dumps(model)

    def test_no_row_a_patient_is_saved(self, study):
        model = clone(self.estimator).fit(study.X, study.y)
        sizes = set()

        def note_size(value, visit):
            if isinstance(value, np.ndarray):
                sizes.update(value.shape)
            return value

        rewrite(model.__reduce_ex__(5)[2], note_size)
        assert study.X.shape[1] in sizes
        assert len(study.X) not in sizes

    def test_a_shift_changes_nothing(self, study):
        risks = [
            clone(self.estimator).fit(X, study.y).predict(X)
            for X in (study.X, study.X + 10)
        ]
        assert_allclose(*risks, atol=1e-7)

    def test_one_held_out_row_has_a_score(self, study):
        model = clone(self.estimator).fit(study.X[5:], study.y[5:])
        assert np.isfinite(
            [model.score(study.X[i : i + 1], study.y[i : i + 1]) for i in range(5)]
        ).all()

    def test_curves_fall_from_one(self, study):
        model = clone(self.estimator).fit(study.X, study.y)
        curve = model.predict_survival_function(study.X[:1])[0]
        values = model.predict_survival_function(study.X[:1], times=[0, 200, 900])[0]
        assert_allclose(curve([0, 200, 900]), values)
        assert 1 == values[0] > values[1] > values[2] > 0
        with pytest.raises(ValueError, match="past the longest follow-up"):
            model.predict_survival_function(study.X, times=1e9)

    def test_bad_outcomes(self, study):
        event, time = as_outcome(study.y)
        model = clone(self.estimator)
        for y, cause in [
            (None, "requires y"),
            (time, "survival_target"),
            (study.y[1:], "inconsistent"),
            (np.column_stack([0 * event, time]), "no events"),
            (np.column_stack([event, -time]), "negative"),
            (np.column_stack([event + 1, time]), "event_value"),
        ]:
            with pytest.raises(ValueError, match=cause):
                model.fit(study.X, y)
        with pytest.raises(ValueError, match="time_scale"):
            model.fit(study.X, study.y).score(
                study.X, np.column_stack([event, time / 365])
            )
