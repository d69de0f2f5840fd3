import pickle

import joblib
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.saving import FORMAT_VERSION
from tests.saved.models import FOLDER, N_TRAINING, cases, outputs

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning"
)
PATHS = sorted(FOLDER.glob("format*/*.joblib"))
each_file = pytest.mark.parametrize(
    "path", PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}"
)


def subclasses(parent):
    for child in parent.__subclasses__():
        yield child
        yield from subclasses(child)


@each_file
def test_a_saved_model_opens_and_gives_what_it_gave(path):
    model, X, expected = joblib.load(path)
    found = outputs(model, X)
    assert expected
    for method, values in expected.items():
        assert_allclose(found[method], values, rtol=1e-9, atol=1e-10, err_msg=method)


@each_file
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_saved_model_has_every_attribute_of_a_new_one(path):
    (model, *_), (y, named) = joblib.load(path), cases()
    X = named[path.stem][1]
    new = clone(model).fit(X[:N_TRAINING], y[:N_TRAINING])
    assert vars(new).keys() <= vars(model).keys()


def test_every_estimator_is_saved_in_the_current_format():
    public = {
        child.__name__
        for child in subclasses(OmicsEstimator)
        if child.__module__.startswith("sklearn_omics.")
        and "._core." not in child.__module__
        and not child.__subclasses__()
    }
    saved = {
        path.stem for path in PATHS if path.parent.name == f"format{FORMAT_VERSION}"
    }
    assert len(public) >= 18
    assert public <= saved


def test_a_model_from_a_newer_format_is_refused():
    model = joblib.load(FOLDER / "format1" / "CoxRegression.joblib")[0]
    model.format_version_ = FORMAT_VERSION + 1
    with pytest.raises(ValueError, match=r"newer sklearn_omics.*Upgrade"):
        pickle.loads(pickle.dumps(model))
