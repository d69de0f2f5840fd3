"""Models that this release saves."""

import importlib
import io
import pickle
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sklearn_omics
from sklearn_omics import MultipleFactorAnalysis, feature_selection
from sklearn_omics._core import saving
from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.models import walk
from sklearn_omics.preprocessing import (
    CohortAligner,
    FoldChangeDiscretizer,
    SignatureScorer,
    WithCovariates,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression
from tests.saved import models
from tests.saved.models import FOLDER, N_TRAINING, cases, fitted, load, outputs
from tests.saved.pickles import arrays, foreign_globals, texts
from tests.saved.test_format1 import assert_gives

each_case = pytest.mark.parametrize("name", cases())


@each_case
def test_a_saved_file_gives_what_it_gave(name):
    # They were written under pandas 3, so under pandas 2 this tests the crossing too.
    model, X, expected = load(FOLDER / f"format{saving.FORMAT_VERSION}/{name}.joblib")
    assert_gives(model, X, expected)
    for saved, new in zip(walk(model), walk(fitted(name)[0]), strict=True):
        assert vars(saved.step).keys() == vars(new.step).keys()


def test_every_estimator_has_a_case():
    exported = [
        value
        for module in pkgutil.iter_modules(sklearn_omics.__path__)
        if not module.name.startswith("_")
        for value in vars(
            importlib.import_module(f"sklearn_omics.{module.name}")
        ).values()
    ]
    estimators = {
        value.__name__
        for value in exported
        if isinstance(value, type) and issubclass(value, OmicsEstimator)
    }
    assert len(estimators) >= 18
    assert estimators <= cases().keys()


@each_case
def test_a_new_file_names_only_public_paths_and_nothing_of_pandas(name):
    model, X = fitted(name)
    assert foreign_globals(model) == set()
    assert_gives(pickle.loads(pickle.dumps(model)), X, outputs(model, X))


@each_case
def test_a_new_file_holds_no_id_and_no_row_a_patient(name):
    model = fitted(name)[0]
    assert not [text for text in texts(model) if re.match("patient-|control-", text)]
    assert not [array.shape for array in arrays(model) if N_TRAINING in array.shape]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "steps",
    [
        [CohortAligner(), MultipleFactorAnalysis(2, blocks=["expr", "cna"])],
        [feature_selection.SelectFeatures(feature_selection.cox_score, block="expr")],
        [FoldChangeDiscretizer(block="expr")],
        [SignatureScorer({"first": ["gene0"]}, block="expr")],
        [WithCovariates("drop"), CoxRegression()],
        [BlockRidgeCox(["expr"])],
    ],
    ids=lambda steps: type(steps[-1]).__name__,
)
def test_the_values_of_an_unused_column_are_not_saved(steps):
    X, y = models.tables()[1], models.cohort()[3]
    X = X.assign(**{"notes:name": [f"Surname {row}" for row in range(len(X))]})
    model = make_pipeline(*steps).fit(X, y)
    assert not [text for text in texts(model) if text.startswith("Surname")]


def test_a_discretisers_controls_are_not_saved_but_it_can_be_fitted_again():
    model, X = fitted("FoldChangeDiscretizer-controls")
    assert all(array.ndim == 1 for array in arrays(model))
    again = clone(pickle.loads(pickle.dumps(model))).fit(X)
    pd.testing.assert_frame_equal(again.transform(X), model.transform(X))


def test_moving_every_private_module_and_class_breaks_no_file(tmp_path):
    package = shutil.copytree(
        Path(sklearn_omics.__file__).parent,
        tmp_path / "sklearn_omics",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    private_classes = [cls.__name__ for cls in saving._KIND_OF_CLASS]
    layout = package / "_format1" / "layout.py"  # It alone must keep the old names.
    for path in sorted(package.rglob("*"), reverse=True):
        if path.suffix == ".py" and path != layout:
            code = re.sub(r"\bsklearn_omics(\.\w+)+", moved, path.read_text())
            code = re.sub(
                r"(sklearn_omics.* import )(_[a-z]+)$", as_before, code, flags=re.M
            )
            pattern = rf"(?<![\"\w])({'|'.join(private_classes)})\b"
            path.write_text(re.sub(pattern, r"\1Renamed", code))
        if re.match("_[a-z]", path.name) and path.name != "_format1":
            path.rename(path.with_name(f"_moved{path.name}"))
    root = Path(__file__).parents[2]
    code = (
        "from tests.saved.models import *; import sklearn_omics\n"
        f"assert sklearn_omics.__file__.startswith({str(package)!r})\n"
        "for path in FOLDER.glob('format*/*.joblib'):\n"
        "    model, X, expected = load(path)\n"
        "    if path.stem.startswith(('Pipeline', 'search')):\n"
        "        assert np.allclose(model.predict(X), expected['predict']), path\n"
    )
    script = f"import sys; sys.path[:0] = {[str(tmp_path), str(root)]}\n{code}"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def as_before(match):
    return f"{match[1]}_moved{match[2]} as {match[2]}"


def moved(match):
    return re.sub(r"\._(?!format1)(?=[a-z])", "._moved_", match[0])


LEVELS = ["I", "II"]
VALUES = {
    "frame": pd.DataFrame({"a": [1.0, 2], "b": [3.0, 4]}, ["p", "q"]),
    "mixed frame": pd.DataFrame(
        {
            "text": ["x", None],
            "nullable": pd.array([1, None], "Int64"),
            "ordered": pd.Categorical(["II", "I"], ["II", "I"], ordered=True),
            "bands": pd.cut([1, 5], [0, 2, 9]),
            "number": [1, 2],
        },
        pd.Index([7, 3], name="gene"),
    ),
    "repeated columns": pd.DataFrame([[1, "x"]], columns=["a", "a"]),
    "empty frame": pd.DataFrame(index=["p"]),
    "series": pd.Series([1.5, 2], pd.MultiIndex.from_tuples([("a", 1), ("b", 2)])),
    "series of text": pd.Series(["17q", "8p"], ["ERBB2", "NRG1"], name="arm"),
}


@pytest.mark.parametrize("name", VALUES)
def test_tables_among_the_parameters_come_back_equal(name):
    model = SignatureScorer(VALUES[name])
    assert foreign_globals(model) == set()
    found = pickle.loads(pickle.dumps(model)).signatures
    is_frame = isinstance(found, pd.DataFrame)
    check = (
        pd.testing.assert_frame_equal if is_frame else pd.testing.assert_series_equal
    )
    check(found, VALUES[name])


def test_shared_lists_stay_shared_and_sparse_arrays_are_plain():
    model = SignatureScorer({0: LEVELS, 1: LEVELS, 2: sparse.eye_array(3)})
    assert foreign_globals(model) == set()
    found = pickle.loads(pickle.dumps(model)).signatures
    assert found[0] is found[1]
    assert (found[2].toarray() == np.eye(3)).all()


class MyAligner(CohortAligner):
    pass


def test_a_users_subclass_is_saved_under_its_own_name():
    X = models.tables()[1]
    file = io.BytesIO()
    joblib.dump(MyAligner().fit(X), file)
    file.seek(0)
    model = joblib.load(file)
    assert type(model) is MyAligner
    assert foreign_globals(model) == {f"{__name__}.MyAligner"}
    assert model.transform(X).shape == X.shape


def test_a_model_from_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(saving, "FORMAT_VERSION", saving.FORMAT_VERSION + 1)
        file = pickle.dumps(fitted("CoxRegression")[0])
    with pytest.raises(ValueError, match=r"newer sklearn_omics.*Upgrade"):
        pickle.loads(file)
