"""Every public name has a numpydoc docstring that matches it, and an example."""

import importlib
import inspect
import pkgutil

import pytest
from numpydoc.validate import validate

import sklearn_omics

PACKAGES = [
    importlib.import_module(f"sklearn_omics.{module.name}")
    for module in pkgutil.iter_modules(sklearn_omics.__path__)
    if not module.name.startswith("_")
]
PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in [sklearn_omics, *PACKAGES]
    for name in package.__all__
}
METHODS = [
    f"{path}.{name}"
    for path, value in PUBLIC.items()
    if inspect.isclass(value)
    for name, member in inspect.getmembers(value, inspect.isroutine)
    if not name.startswith("_")
    and (getattr(member, "__module__", None) or "").startswith("sklearn_omics")
]
# Undocumented, unknown or misordered parameters; no return value; no docstring.
ERRORS = {"PR01", "PR02", "PR03", "RT01", "GL08"}


@pytest.mark.parametrize("path", [*PUBLIC, *METHODS])
def test_docstring(path):
    wanted = ERRORS | ({"EX01"} if path in PUBLIC else set())
    assert [error for error in validate(path)["errors"] if error[0] in wanted] == []
