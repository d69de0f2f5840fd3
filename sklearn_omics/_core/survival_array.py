"""A survival outcome that remembers whose it is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


class SurvivalArray(np.ndarray):
    """scikit-survival's structured array of status and time, with the samples' ids.

    :func:`survival_target` returns one. The ids follow their rows through slicing,
    sorting, concatenation and pickling, so that an outcome cannot be given to another
    patient unnoticed. ``np.array(y)`` is the same outcome without ids.

    Parameters
    ----------
    outcomes : structured array of shape (n_samples,)
        The status and the follow-up time.
    ids : array-like of shape (n_samples,), default=None
        The id of each sample.

    Attributes
    ----------
    ids : Index of shape (n_samples,) or None
        The id of each sample.

    Examples
    --------
    >>> from sksurv.util import Surv
    >>> from sklearn_omics.survival import SurvivalArray
    >>> y = SurvivalArray(Surv.from_arrays([True, False], [90, 400]), ["p1", "p2"])
    >>> y[y["time"] > 100].ids.tolist()
    ['p2']
    """

    __module__ = "sklearn_omics.survival"

    ids: pd.Index | None

    def __new__(cls, outcomes: NDArray, ids: ArrayLike | None = None) -> SurvivalArray:
        """Attach the ids to a view of the outcomes."""
        labelled = np.asarray(outcomes).view(cls)
        if ids is not None:
            labelled.ids = ids if isinstance(ids, pd.Index) else pd.Index(ids)
            if labelled.ids.shape != labelled.shape:
                raise ValueError(
                    f"There are {len(labelled)} outcomes but {len(labelled.ids)} ids. "
                    "Give one id for each outcome."
                )
        return labelled

    def __array_finalize__(self, source: Any) -> None:
        # An operation that is not known to keep the order of the rows loses the ids.
        self.ids = None

    def __getitem__(self, key: Any) -> Any:
        selected = np.asarray(self)[key]
        if isinstance(key, str) or selected.ndim != 1:
            return selected
        selects_fields = selected.dtype.names and _names_fields(key)
        if self.ids is None or selects_fields:
            return SurvivalArray(selected, self.ids)
        return SurvivalArray(selected, self.ids.take(np.arange(len(self))[key]))

    def __array_function__(
        self, function: Callable, types: Any, args: Any, kwargs: Any
    ) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function is np.delete and self.ids is not None:
            kept = np.delete(np.arange(len(self)), *args[1:], **kwargs)
            return SurvivalArray(result, self.ids[kept])
        if function in (np.concatenate, np.hstack):
            ids = [y.ids for y in args[0] if isinstance(y, SurvivalArray)]
            known = [labels for labels in ids if labels is not None]
            if len(known) == len(args[0]):
                return SurvivalArray(result, known[0].append(known[1:]))
        return result

    def __reduce__(self) -> tuple:
        # Plain lists, so that the pickle does not depend on the version of pandas.
        ids = None if self.ids is None else (self.ids.tolist(), [*self.ids.names])
        return SurvivalArray, (np.array(self),), {"ids": ids}

    def __setstate__(self, state: Any) -> None:
        if state["ids"] is not None:
            labels, names = state["ids"]
            self.ids = pd.Index(labels).set_names(names)

    def __copy__(self) -> SurvivalArray:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> SurvivalArray:
        return self.copy()

    def copy(self, order: Any = "C") -> SurvivalArray:
        """Copy the outcomes, with their ids.

        Parameters
        ----------
        order : str, default="C"
            Has no effect on a vector.

        Returns
        -------
        SurvivalArray
            The copy.
        """
        return SurvivalArray(np.array(self), self.ids)

    def take(self, *args: Any, **kwargs: Any) -> Any:
        """Take some outcomes by position, with their ids.

        Parameters
        ----------
        *args
            As in :meth:`numpy.ndarray.take`.
        **kwargs
            As in :meth:`numpy.ndarray.take`.

        Returns
        -------
        SurvivalArray
            The outcomes taken.
        """
        return self[np.arange(len(self)).take(*args, **kwargs)]

    def repeat(self, *args: Any, **kwargs: Any) -> Any:
        """Repeat the outcomes, with their ids.

        Parameters
        ----------
        *args
            As in :meth:`numpy.ndarray.repeat`.
        **kwargs
            As in :meth:`numpy.ndarray.repeat`.

        Returns
        -------
        SurvivalArray
            The repeated outcomes.
        """
        return self[np.arange(len(self)).repeat(*args, **kwargs)]

    def sort(self, *args: Any, **kwargs: Any) -> None:
        """Sort the outcomes in place, with their ids.

        Parameters
        ----------
        *args
            As in :meth:`numpy.ndarray.sort`.
        **kwargs
            As in :meth:`numpy.ndarray.sort`.
        """
        ordered = self[np.asarray(self).argsort(*args, **kwargs)]
        self[:] = ordered
        self.ids = ordered.ids


def _names_fields(key: Any) -> bool:
    return isinstance(key, list) and len(key) > 0 and isinstance(key[0], str)
