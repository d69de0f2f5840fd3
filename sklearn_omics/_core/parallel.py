"""Independent jobs through joblib, with a progress bar."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from sklearn_omics._core.messages import warn

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BEFORE_BAR = 5


def progress(
    items: Iterable[Item], label: str, verbose: bool | None, total: int | None = None
) -> Iterable[Item]:
    """Show a bar always, never, or (``None``) once the work has proved long."""
    if verbose is not None and not verbose:
        return items
    from tqdm import tqdm

    if verbose:
        return tqdm(items, label, total)
    return tqdm(items, label, total, delay=_SECONDS_BEFORE_BAR, mininterval=1)


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item] | NDArray,
    *,
    n_jobs: int | None,
    label: str,
    verbose: bool | None = False,
    prefer: str | None = None,
) -> list[Result]:
    """Apply a function to each item; return the results in order, and warn once."""
    # The bar follows the dispatch, since not every backend can yield as it goes.
    dispatched = progress(items, label, verbose, len(items))
    jobs = (delayed(_with_warnings)(function, item) for item in dispatched)
    # Threads can leave the warnings module in one another's state: this restores it.
    with warnings.catch_warnings():
        outcomes = Parallel(n_jobs=n_jobs, prefer=prefer)(jobs)
    distinct = dict.fromkeys(warning for _, caught in outcomes for warning in caught)
    for message, category in distinct:
        warn(message, category)
    return [result for result, _ in outcomes]


def _with_warnings(
    function: Callable[[Item], Result], item: Item
) -> tuple[Result, list[tuple[str, type[Warning]]]]:
    with warnings.catch_warnings(record=True) as caught:
        result = function(item)
    return result, [(str(warning.message), warning.category) for warning in caught]


def draw_seeds(random_state: Any, count: int) -> NDArray[np.int64]:
    """Draw one seed a job beforehand, so that results do not depend on `n_jobs`."""
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**31 - 1, size=count)
    return check_random_state(random_state).randint(2**31 - 1, size=count)


def make_rng(random_state: Any) -> np.random.Generator:
    """Return a generator for any of scikit-learn's forms of `random_state`."""
    return np.random.default_rng(draw_seeds(random_state, 4))
