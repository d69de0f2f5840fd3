"""The contract of the decompositions. Each joins it by subclassing `Contract`."""

import pickle
import re
from copy import deepcopy
from dataclasses import is_dataclass

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.interpret import variance_explained
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import CohortAligner
from sklearn_omics.survival import CoxRegression

N_SAMPLES = 67  # a size that nothing else has, so that kept rows stand out


def held_arrays(value):
    if isinstance(value, np.ndarray | pd.DataFrame | pd.Series | pd.Index):
        yield value
    elif isinstance(value, dict):
        yield from held_arrays(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from held_arrays(item)
    elif is_dataclass(value):
        yield from held_arrays(vars(value))


def run_name_checks(estimator):
    """The checks of names and output containers that scikit-learn leaves out."""
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ):
        check(type(estimator).__name__, clone(estimator))


class Contract:
    estimator = None  # with two components, and seeded
    continuous = True
    # Iterative fits stop within a tolerance of their optimum.
    refit_tolerance = 1e-7
    reorder_tolerance = 1e-7

    def prepare(self, X):
        return X if self.continuous else np.sign(X.round() // 2)

    def cohort(self, seed=0, n_samples=N_SAMPLES):
        widths = {"expr": 90, "cna": 60}
        cohort = make_multiomics(
            n_samples, n_features=widths, n_factors=2, effect=1.5, random_state=seed
        )
        return self.prepare(cohort.X), cohort.y

    @pytest.fixture
    def X(self):
        return self.cohort()[0]

    @pytest.fixture(scope="class")
    def fitted(self):
        return clone(self.estimator).fit(self.cohort()[0])

    @pytest.fixture
    def model(self, fitted):
        return deepcopy(fitted)

    @pytest.fixture(scope="class")
    def small(self):
        """A small table, and its scores."""
        X, _ = self.cohort(1, 40)
        return X, clone(self.estimator).fit_transform(X)

    def test_fit_transform_equals_transform(self, X, model):
        scores = clone(self.estimator).fit_transform(X)
        assert scores.shape == (N_SAMPLES, 2)
        assert_array_equal(scores, model.transform(X))

    def test_a_row_scores_the_same_alone(self, X, model):
        X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
        X.iloc[3] = self.cohort()[0].iloc[3]
        alone = np.vstack([model.transform(X.iloc[[row]]) for row in range(6)])
        assert_allclose(alone, model.transform(X)[:6], atol=1e-9)

    def test_transform_is_strict_and_project_aligns(self, X, model):
        shuffled = X.sample(frac=1, axis=1, random_state=0).assign(extra=1.0)
        with pytest.raises(ValueError, match="CohortAligner"):
            model.transform(shuffled)
        projected = model.project(shuffled)
        assert projected.index.equals(X.index)
        assert_allclose(projected, model.transform(X), atol=1e-10)

    def test_absent_features_do_not_shrink_the_scores(self, X, model):
        with pytest.warns(UserWarning, match="coverage 50%"):
            half = model.project(X.iloc[:, ::2]).to_numpy()
        whole = model.transform(X)
        assert (half.std(axis=0) > 0.9 * whole.std(axis=0)).all()
        assert np.square(half - whole).mean() < 0.1 * whole.var()

    @pytest.mark.filterwarnings("ignore:X has")
    def test_a_whole_block_absent_beats_guessing(self, X, model):
        whole = model.transform(X)
        for block in ("expr:", "cna:"):
            part = model.project(X.filter(like=block)).to_numpy()
            assert np.square(part - whole).mean() < 0.3 * whole.var()

    def test_project_refuses(self, X, model):
        with pytest.raises(ValueError, match="min_coverage"):
            model.project(X.iloc[:, :10])
        with pytest.raises(ValueError, match="duplicated: 'expr:gene0'"):
            model.project(pd.concat([X, X.iloc[:, :1]], axis=1))
        with pytest.raises(ValueError, match="transposed"):
            model.project(X.T)

    def test_another_scale_is_refused_or_restandardised(self, X, model):
        if not self.continuous:
            pytest.skip("categories have no scale")
        for other in (X + 3, X * 4, X.iloc[:1] + 100):
            with pytest.raises(ValueError, match="another scale"):
                model.project(other)
        assert model.project(X + 3, check_scale=False).shape == (N_SAMPLES, 2)
        moved = model.project(4 * X + 3, standardize="cohort")
        assert_allclose(moved, model.transform(X), atol=1e-8)
        with pytest.raises(ValueError, match="at least 20 samples"):
            model.project(X.iloc[:19], standardize="cohort")

    def test_fit_takes_missing_values(self, X, model):
        gapped = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
        gapped.iloc[:, 5] = np.nan
        gapped.iloc[:4, 90:] = np.nan
        scores = clone(self.estimator).fit_transform(gapped)
        design = np.column_stack([scores, np.ones(len(X))])
        first = model.transform(X)[:, 0]
        assert np.linalg.lstsq(design, first)[1][0] < 0.25 * len(X) * first.var()

    def test_constant_features_get_zero_loadings(self, X):
        X.iloc[:, 2] = 0.1
        loadings = clone(self.estimator).fit(X).loadings_
        constant = loadings[loadings.index.str.fullmatch("expr:gene2(=.*)?")]
        assert len(constant) == 1
        assert_allclose(constant, 0, atol=1e-12)

    def test_bad_cells_are_named(self, X, model):
        empty, infinite, text = X.copy(), X.copy(), X.astype({"cna:gene4": object})
        empty.iloc[7] = np.nan
        infinite.loc["patient3", "cna:gene4"] = np.inf
        text.loc["patient3", "cna:gene4"] = "low"
        for method in (model.transform, model.project, clone(model).fit):
            with pytest.raises(ValueError, match="patient7"):
                method(empty)
            with pytest.raises(ValueError, match=r"patient3.*cna:gene4"):
                method(infinite)
            if self.continuous:
                with pytest.raises(ValueError, match=r"low.*patient3.*cna:gene4"):
                    method(text)

    def test_too_many_components_name_the_rank(self, X):
        with pytest.raises(ValueError, match="rank"):
            clone(self.estimator).set_params(n_components=50).fit(X.iloc[:10])

    def test_a_table_past_the_limit_is_refused_before_it_is_read(self):
        with pytest.raises(ValueError, match="SelectFeatures"):
            clone(self.estimator).fit(np.broadcast_to(0.0, (10**5, 10**5)))

    @given(seed=st.integers(0, 10_000))
    def test_the_order_of_columns_does_not_matter(self, seed):
        X, _ = self.cohort(seed, 40)
        shuffled = X.iloc[:, np.r_[np.random.default_rng(seed).permutation(90), 90:150]]
        first, second = (
            clone(self.estimator).fit_transform(table) for table in (X, shuffled)
        )
        assert_allclose(second, first, atol=self.reorder_tolerance)

    def test_a_failed_fit_changes_nothing(self, X, model, monkeypatch):
        def interrupt(*args, **kwargs):
            raise KeyboardInterrupt

        scores, fresh = model.transform(X), clone(model)
        monkeypatch.setattr(type(model), "_learn_cohort", interrupt)
        for estimator in (model, fresh):
            with pytest.raises(KeyboardInterrupt):
                estimator.fit(X.iloc[:, 1:])
        assert_array_equal(model.transform(X), scores)
        with pytest.raises(NotFittedError):
            fresh.transform(X)

    def test_a_saved_model_holds_no_samples(self, X, model, tmp_path):
        assert all(N_SAMPLES not in array.shape for array in held_arrays(vars(model)))
        assert b"patient" not in pickle.dumps(model)
        joblib.dump(model, tmp_path / "model.joblib")
        reloaded = joblib.load(tmp_path / "model.joblib", mmap_mode="r")
        assert_allclose(reloaded.transform(X), model.transform(X), atol=1e-12)

    def test_input_is_never_modified(self, X):
        values = X.to_numpy(copy=True)
        values[0, 0] = np.nan
        values.flags.writeable = False
        frame = pd.DataFrame(values, columns=X.columns, copy=False)
        clone(self.estimator).fit(frame).project(frame)
        assert_array_equal(values[1:], X[1:])

    def test_polars_float32_and_memory_maps(self, X, model, tmp_path):
        np.save(tmp_path / "X.npy", X.to_numpy(np.float32))
        mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
        expected = model.transform(X)
        for other in (
            pl.from_pandas(X),
            pd.DataFrame(mapped, None, X.columns, copy=False),
        ):
            scores = clone(self.estimator).fit_transform(other)
            assert_allclose(scores, expected, atol=max(1e-4, self.refit_tolerance))

    @given(seed=st.integers(0, 10_000))
    def test_the_order_of_rows_does_not_matter(self, seed):
        X, _ = self.cohort(seed, 40)
        shuffled = clone(self.estimator).fit(X.sample(frac=1, random_state=seed))
        expected = clone(self.estimator).fit_transform(X)
        assert_allclose(shuffled.transform(X), expected, atol=self.refit_tolerance)

    @given(shift=st.floats(-1e4, 1e4), exponent=st.integers(-60, 60))
    @pytest.mark.filterwarnings("ignore:.*looks like raw read counts")
    def test_units_do_not_matter(self, small, shift, exponent):
        X, expected = small
        scores = clone(self.estimator).fit_transform(
            (X + round(shift)) * 10.0**exponent
        )
        assert_allclose(
            np.abs(scores / scores.std(axis=0)),
            np.abs(expected / expected.std(axis=0)),
            atol=self.refit_tolerance,
        )

    @given(
        n_samples=st.integers(2, 6),
        width=st.integers(1, 4),
        seed=st.integers(0, 10_000),
        gaps=st.booleans(),
    )
    @pytest.mark.filterwarnings("ignore::UserWarning")
    def test_tiny_tied_tables_give_finite_scores_or_an_error(
        self, n_samples, width, seed, gaps
    ):
        rng = np.random.default_rng(seed)
        values = rng.integers(3, size=(n_samples, 2 * width)).astype(float)
        values[rng.random(values.shape) < 0.2 * gaps] = np.nan
        names = [f"{block}:{i}" for block in "ab" for i in range(width)]
        X = pd.DataFrame(np.vstack([values, values[:1]]), columns=names)
        try:
            scores = clone(self.estimator).set_params(n_components=1).fit_transform(X)
        except ValueError as error:
            refusal = error
        else:
            assert np.isfinite(scores).all()
            assert_allclose(scores[0], scores[-1], atol=1e-9)
            return
        assert any(word in str(refusal) for word in ("rank", "constant", "observed"))

    @pytest.mark.filterwarnings("ignore:X has")
    def test_the_main_job(self):
        X, y = self.cohort()
        model = make_pipeline(CohortAligner(), clone(self.estimator), CoxRegression())
        assert concordance_index(y, cross_val_risk(model, X, y, cv=3)) > 0.65
        grid = {f"{model.steps[1][0]}__n_components": [1, 2]}
        search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, y)
        other_cohort = X.iloc[:, ::-1].iloc[:, 10:]
        assert np.corrcoef(search.predict(other_cohort), search.predict(X))[0, 1] > 0.9

    def test_a_fitted_attribute_is_documented_or_private(self, model):
        public = {name for name in vars(model) if name[0] != "_" and name[-1] == "_"}
        documented = set(re.findall(r"^ *(\w+_) :", type(model).__doc__, re.MULTILINE))
        assert public - documented <= {"format_version_"}

    def test_variance_explained(self, X, model):
        totals = variance_explained(model, X).groupby("block")["r2"].sum()
        assert totals.index.tolist() == ["cna", "expr"]
        assert totals.between(0.1, 1).all()
