"""Independent jobs through joblib, with a progress bar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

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
    """Apply a function to each item, and return the results in order."""
    parallel = Parallel(n_jobs=n_jobs, prefer=prefer, return_as="generator")
    results = parallel(delayed(function)(item) for item in items)
    return list(progress(results, label, verbose, len(items)))


def draw_seeds(random_state: Any, count: int) -> NDArray[np.int64]:
    """Draw one seed a job beforehand, so that results do not depend on `n_jobs`."""
    if isinstance(random_state, np.random.Generator):
        return random_state.integers(2**31 - 1, size=count)
    return check_random_state(random_state).randint(2**31 - 1, size=count)


def make_rng(random_state: Any) -> np.random.Generator:
    """Return a generator for any of scikit-learn's forms of `random_state`."""
    return np.random.default_rng(draw_seeds(random_state, 4))
