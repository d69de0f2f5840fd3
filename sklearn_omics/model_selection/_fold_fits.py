"""Fitting a model on one fold, without transforming any row twice."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NoReturn

from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from sklearn_omics._core.study import Study, steps_with_folds, take_rows


@dataclass(frozen=True)
class Fold:
    """A fold's samples as they reach a model, which is yet to be fitted."""

    model: Any
    training: Study
    held_out: Any

    @classmethod
    def of(cls, model: Any, study: Study, train: NDArray, test: NDArray) -> Fold:
        """Cut a study into its training and its held-out samples."""
        study = study.as_read_by(model)
        return cls(model, study.take(train), take_rows(study.X, test))

    def fit(self) -> Fold:
        """Fit the model; return its last step, with the samples as they reach that."""
        fold = self
        if _has_leading_step(self.model):
            leading = self.training.with_whole_patients(self.model[:-1])
            fold = self._through(leading, self.training.y, self.model.steps[-1][1])
        return replace(fold, model=fold.training.fit(fold.model))

    def past_blind_steps(self) -> Fold:
        """Fit the leading steps that never look at the outcome, and leave the rest."""
        fold = self
        while _has_leading_step(fold.model) and not steps_with_folds(fold.model[:1]):
            outcome = _WithheldOutcome()
            try:
                passed = fold._through(clone(fold.model[:1]), outcome, fold.model[1:])
            except Exception:  # Any real fault recurs when the step gets its outcome.
                break
            if outcome.was_read:
                break
            fold = passed
        return fold

    def with_outcomes(self, y: NDArray) -> Fold:
        """Return the same samples with other training outcomes."""
        return replace(self, training=replace(self.training, y=y))

    def _through(self, steps: Pipeline, y: Any, remaining: Any) -> Fold:
        training = replace(self.training, X=steps.fit_transform(self.training.X, y))
        held_out = self.held_out
        for _, step in steps.steps:
            if step is not None and not isinstance(step, str):
                held_out = step.transform(held_out)
        return Fold(remaining, training, held_out)


class _WithheldOutcome:
    """Stands in for `y`, to learn whether a step looks at it. Tags cannot tell."""

    was_read = False

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.was_read = True
        raise LookupError("This step reads the outcome.")

    __array__ = __len__ = __iter__ = __getitem__ = __getattr__ = _refuse
    __reduce_ex__ = _refuse


def _has_leading_step(model: Any) -> bool:
    # A subclass, or a Pipeline with a cache, fits in a way of its own.
    return type(model) is Pipeline and model.memory is None and len(model) > 1
