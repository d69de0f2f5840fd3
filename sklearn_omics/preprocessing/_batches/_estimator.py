"""The BatchCorrector transformer, and the way to teach it a new batch."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from sklearn_omics._core.blocks import (
    Blocks,
    as_list,
    block_columns,
    prefix_blocks,
    select_columns,
    uncovered,
)
from sklearn_omics._core.categories import CovariateEncoding
from sklearn_omics._core.cohort import align_cohort, count_blocks
from sklearn_omics._core.covariate_checks import refuse_rescaled
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.evaluating import is_evaluating
from sklearn_omics._core.hooks import CovariatesMixin
from sklearn_omics._core.linalg import Moments, as_slice
from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics._core.models import walk
from sklearn_omics._core.probing import is_probing
from sklearn_omics._core.table import Table, as_table, level_key
from sklearn_omics.preprocessing._aligner import CohortAligner
from sklearn_omics.preprocessing._batches._solver import (
    GeneModel,
    batch_effects,
    fit_genes,
    measure_batches,
    remove_effects,
)

# Whole numbers that span no more than this are calls, such as GISTIC's -2 to 2.
_MAX_CALL_RANGE = 4


class BatchCorrector(CovariatesMixin, TransformerMixin, OmicsEstimator):
    """Remove each batch's shift and scale from each feature, by ComBat.

    The batches' effects are estimated by empirical Bayes (Johnson, Li and Rabinovic
    2007) in :meth:`fit`, and then frozen. So one held-out patient of a known batch is
    corrected alone, and the outcome is never used. Missing values stay missing.

    Parameters
    ----------
    batch : str or int
        The column, by name or position, that holds each sample's batch as text or as a
        number. It is not passed on.
    covariates : str or list, default=None
        Blocks or columns whose effects are kept, also where the batches differ in them.
        Never name the outcome. They pass through, as does a clinical block that is not
        named here, whose effects are not protected.
    block : str or list of str, default=None
        Correct these blocks, each with its own priors, and pass the others through. By
        default, every block of measurements.
    handle_unknown : {"error", "ignore"}, default="error"
        A batch that training lacked is refused, or is left uncorrected with a warning.
        :func:`add_batch` teaches it to the model. In a fold of a cross-validation or a
        search it is never refused.
    check_scale : bool, default=True
        Refuse samples of a known batch that are still on another scale once they are
        corrected, as when two studies both have a "run 1". An earlier
        :class:`CohortAligner` then needs no check of its own, which batches that are
        far apart would fail.

    Attributes
    ----------
    batches_ : list
        The known batches.
    shifts_ : ndarray of shape (n_batches, n_corrected)
        What each batch adds to each corrected feature, in that feature's units.
    scales_ : ndarray of shape (n_batches, n_corrected)
        What each batch multiplies its SD by.
    corrected_columns_ : ndarray of int, of shape (n_corrected,)
        The positions of those features in the input.
    mean_ : ndarray of shape (n_corrected,)
        Their means over all batches.
    std_ : ndarray of shape (n_corrected,)
        Their pooled SDs within batches. It is zero for a feature that has one value
        throughout some batch, and such a feature is left as it is.
    coef_ : ndarray of shape (n_terms, n_corrected)
        The effects of the covariates.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    On the training samples the result equals that of R's ``sva::ComBat``, except where
    a batch has one sample. That makes sva give up the scales of all batches, and remove
    only part of their shifts. Here that batch alone goes without a scale.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sklearn_omics.preprocessing import BatchCorrector
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (60, 200)))
    >>> X[:30] += 3
    >>> X["centre"] = ["Oslo"] * 30 + ["Lyon"] * 30
    >>> corrected = BatchCorrector("centre").fit_transform(X)
    >>> corrected.mean(axis=1).groupby(X["centre"]).mean().round(1).to_dict()
    {'Lyon': 9.5, 'Oslo': 9.5}
    """

    def __init__(
        self,
        batch: Any,
        *,
        covariates: Any = None,
        block: Any = None,
        handle_unknown: str = "error",
        check_scale: bool = True,
    ) -> None:
        self.batch = batch
        self.covariates = covariates
        self.block = block
        self.handle_unknown = handle_unknown
        self.check_scale = check_scale

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True  # as the batch is
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the effect of each batch on each feature.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples, with their batch. NaN is a missing value.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame | NDArray:
        """Estimate the batches' effects, and remove them from the same samples.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples, with their batch. NaN is a missing value.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features - 1)
            The corrected table, without the batch.
        """
        return self._correct(self._fit(X, y), check_scale=False)

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Remove the effect of each sample's batch.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features - 1)
            The corrected table, without the batch.
        """
        check_scale = self.check_scale and not is_evaluating() and not is_probing()
        return self._correct(self._read(X), check_scale=check_scale)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the input's names, without the batch.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The names.
        """
        return np.delete(self._input_names(input_features), self._batch_column_)

    def get_covariate_columns(self) -> NDArray[np.intp]:
        """Say which columns hold the batch and the covariates.

        Returns
        -------
        ndarray of int
            Their positions in the input.
        """
        self._check_fitted()
        return np.union1d(self._protected_columns_, [self._batch_column_])

    @atomic_fit
    def _fit(self, X: Any, y: Any) -> Table:
        check_option(self.handle_unknown, "handle_unknown", ("error", "ignore"))
        table = self._read_training(X, y)
        as_table(table, min_features=2)  # the batch, and something to correct
        self._batch_column_ = self._find_batch_column(table)
        declared = select_columns(self.covariates, table, "covariates")
        self._protected_columns_ = declared[declared != self._batch_column_]
        self._learn_covariates(table, self._protected_columns_)
        self._encoding_ = CovariateEncoding.learn(table.take(self._protected_columns_))
        blocks = list(self._find_blocks(table).values())
        self.corrected_columns_ = np.concatenate(blocks)
        self._block_bounds_ = np.cumsum([0, *map(len, blocks)])

        batch, self.batches_ = self._batches_of(table)
        if len(self.batches_) == len(batch):
            raise ValueError(
                f"Every sample has a batch of its own in '{self._batch_name(table)}', "
                "so no batch can be told from its patients. Name the column of batches."
            )
        design = self._design(table)
        _check_not_confounded(batch, design, self._encoding_.names)
        models = []
        effects = []
        for columns in blocks:
            model, moments = fit_genes(
                table.values[:, as_slice(columns)], batch, design
            )
            models.append(model)
            effects.append(batch_effects(moments, model))
        self.mean_, self.std_, self.coef_ = map(np.hstack, zip(*models, strict=True))
        self.shifts_, self.scales_ = np.concatenate(effects, axis=2)
        if len(self.batches_) == 1:  # It is the scale that all others will be put on.
            self.shifts_[:] = 0
            self.scales_[:] = 1
        return table

    def _correct(self, table: Table, *, check_scale: bool) -> pd.DataFrame | NDArray:
        table.take(self.corrected_columns_).require_numeric("BatchCorrector")
        batch, labels = self._batches_of(table)
        known = self._known(labels)
        self._report_unknown([labels[code] for code in np.flatnonzero(known < 0)])
        shifts = np.where(known[:, None] < 0, 0, self.shifts_[known])
        scales = np.where(known[:, None] < 0, 1, self.scales_[known])
        design = self._design(table)

        kept = np.delete(np.arange(table.shape[1]), self._batch_column_)
        output = table.take(kept)
        # Each feature's values lie together, as pandas keeps them.
        values = np.array(output.values, order="F")
        columns = as_slice(kept.searchsorted(self.corrected_columns_))
        corrected = values[:, columns]
        model = GeneModel(self.mean_, self.std_, self.coef_)
        remove_effects(corrected, batch, design, model, shifts, scales)
        if not isinstance(columns, slice):
            values[:, columns] = corrected
        output = replace(output, values=values, borrowed=False)
        if check_scale:
            features = output.take(kept.searchsorted(self.corrected_columns_))
            for code in np.flatnonzero(known >= 0):
                rows = np.flatnonzero(batch == code)
                self._check_corrected(
                    features.take_rows(rows), design[rows], labels[code]
                )
        return output.to_output()

    def _check_corrected(self, features: Table, design: NDArray, label: Any) -> None:
        """Check one batch's scale, apart from the effects of its covariates."""
        if design.shape[1]:
            features = features.with_values(features.values - design @ self.coef_)
        try:
            align_cohort(
                features,
                Moments(self.mean_, self.std_, np.ones(len(self.mean_))),
                standardize="training",
                check_scale=True,
                covariates=np.empty(0, dtype=np.intp),
            )
        except ValueError:
            raise ValueError(
                f"Once corrected, the samples of batch {label!r} are still on another "
                "scale than those of training. Check that they are logged alike. If "
                "they come from another run, give it a label of its own and use "
                "add_batch. If the difference is real, pass check_scale=False."
            ) from None

    def _add_batches(self, X: Any) -> int:
        """Estimate the batches that are new, and return how many there are."""
        table = self._read(X)
        table.take(self.corrected_columns_).require_numeric("BatchCorrector")
        batch, labels = self._batches_of(table)
        new = np.flatnonzero(self._known(labels) < 0)
        if not len(new):
            return 0
        rows = np.isin(batch, new)
        batch = new.searchsorted(batch[rows])
        design = self._design(table)[rows]
        effects = []
        for block in map(slice, self._block_bounds_[:-1], self._block_bounds_[1:]):
            model = GeneModel(self.mean_[block], self.std_[block], self.coef_[:, block])
            values = table.values[np.ix_(rows, self.corrected_columns_[block])]
            moments = measure_batches(values, batch, design, model)
            effects.append(batch_effects(moments, model))
        shifts, scales = np.concatenate(effects, axis=2)
        self.batches_ = self.batches_ + [labels[code] for code in new]
        self.shifts_ = np.vstack([self.shifts_, shifts])
        self.scales_ = np.vstack([self.scales_, scales])
        return len(new)

    def _find_batch_column(self, table: Table) -> int:
        if len(as_list(self.batch)) != 1 or self.batch is None:
            raise ValueError(
                "batch must name one column of X, so that it follows the samples into "
                "the folds. Add the labels with X.assign(batch=labels), and pass "
                "batch='batch'."
            )
        found = select_columns(self.batch, table, "batch")
        if len(found) != 1:
            raise ValueError(
                f"batch={self.batch!r} must name one column, but it stands for "
                f"{preview(table.names[found])}."
            )
        return int(found[0])

    def _find_blocks(self, table: Table) -> Blocks:
        """Return the columns to correct, by block."""
        is_feature = np.ones(table.shape[1], dtype=bool)
        ask = "covariates" if self.block is None else None
        is_feature[covariate_columns(table, self.covariates, ask=ask)] = False
        is_feature[self._batch_column_] = False
        if self.block is None:
            is_feature &= table.is_numeric
            named = _blocks_by_default(table, is_feature)
        else:
            named = {name: block_columns(name, table) for name in as_list(self.block)}
        blocks = {}
        for name, positions in named.items():
            blocks[name] = positions[is_feature[positions]]
            _check_continuous(name, table.take(blocks[name]), self.block is not None)
        return blocks

    def _batch_name(self, table: Table) -> str:
        return table.names[self._batch_column_]

    def _batches_of(self, table: Table) -> tuple[NDArray, list]:
        """Return each sample's batch as a code from zero, and the codes' labels."""
        refuse_rescaled(table, [self._batch_column_])
        column = table.values[:, self._batch_column_]
        if np.isnan(column).any():
            raise ValueError(
                f"Sample(s) {preview(table.samples[np.isnan(column)])} have no batch "
                f"in '{self._batch_name(table)}'. Give them one, or drop them."
            )
        found, batch = np.unique(column, return_inverse=True)
        if self._batch_column_ in table.levels:
            levels = table.levels[self._batch_column_]
            return batch, [levels[int(code)] for code in found]
        return batch, [int(code) if code % 1 == 0 else code for code in found.tolist()]

    def _known(self, labels: list) -> NDArray:
        """Return each label's place in `batches_`, or -1."""
        exact = {label: place for place, label in enumerate(self.batches_)}
        # A file may give as a number the batch that training had as text.
        alike = {level_key(label): place for label, place in exact.items()}
        return np.array(
            [exact.get(label, alike.get(level_key(label), -1)) for label in labels]
        )

    def _report_unknown(self, labels: list) -> None:
        if not labels:
            return
        if self.handle_unknown == "error" and not is_evaluating():
            raise ValueError(
                f"Batch(es) {preview(labels)} were not in training, which had "
                f"{preview(self.batches_)}. Estimate them from their own samples, "
                "without outcomes: model = preprocessing.add_batch(model, X). Or "
                "leave them uncorrected, with handle_unknown='ignore'."
            )
        warn("Samples of a batch that training lacked were left uncorrected.")

    def _design(self, table: Table) -> NDArray:
        """Return the covariates' terms, less their training means."""
        if not len(self._encoding_.names):
            return np.empty((table.shape[0], 0))
        terms = self._encoding_.encode(table.take(self._protected_columns_))
        return terms.values - self._encoding_.mean


def add_batch(model: Any, X: Any) -> Any:
    """Teach new batches to a copy of a fitted model.

    Each new batch is moved to the means and SDs of training, by the same empirical
    Bayes estimate. No outcome is used, nothing else is refitted, and the results of the
    known batches do not change. A :class:`CohortAligner` before the corrector leaves
    the check of scale to it from then on.

    Parameters
    ----------
    model : estimator
        A fitted :class:`BatchCorrector`, or a Pipeline or search that holds one.
    X : DataFrame or array-like of shape (n_samples, n_columns)
        Samples of the new batches, as the model takes them. Apart from the declared
        covariates, their case mix should be like that of training. Samples of known
        batches are ignored.

    Returns
    -------
    estimator
        The copy, which corrects the new batches too, one sample at a time.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from sklearn_omics.preprocessing import BatchCorrector, add_batch
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (60, 200)))
    >>> X[40:] += 3
    >>> X["run"] = np.repeat([1, 2, 3], 20)
    >>> corrector = add_batch(BatchCorrector("run").fit(X[:40]), X[40:])
    >>> corrector.batches_, round(corrector.transform(X[-1:]).to_numpy().mean())
    ([1, 2, 3], 8)
    """
    extended = deepcopy(model)
    visits = [
        visit for visit in walk(extended) if isinstance(visit.step, BatchCorrector)
    ]
    if not visits:
        raise ValueError("add_batch needs a fitted model that holds a BatchCorrector.")
    for step in (step for visit in visits for step in visit.route):
        if isinstance(step, CohortAligner):
            step.check_scale = False
    n_added = sum(visit.step._add_batches(visit.reaching(X)) for visit in visits)
    if not n_added:
        raise ValueError(
            "X has no new batch: the model already knows "
            f"{preview(visits[0].step.batches_)}. Give the new one a label of its own."
        )
    return extended


def _blocks_by_default(table: Table, is_feature: NDArray) -> Blocks:
    """Return the blocks that hold features; a table without any is one block."""
    blocks = {
        name: positions
        for name, positions in prefix_blocks(table.columns).items()
        if is_feature[positions].any()
    }
    loose = uncovered(blocks, table.shape[1])
    loose = loose[is_feature[loose]]
    if blocks and len(loose):
        raise ValueError(
            f"{preview(table.names[loose])} belong to no block, so they could be "
            "features or covariates. Name them in covariates=, or name what to "
            "correct in block=."
        )
    return blocks or {"features": loose}


def _check_continuous(name: str, block: Table, is_named: bool) -> None:
    """Refuse values that a shift and a scale would turn into nonsense."""
    if not block.shape[1]:
        raise ValueError(
            f"There is nothing to correct in block '{name}': every column is text, a "
            "covariate or the batch."
        )
    block.require_numeric("BatchCorrector")
    if count_blocks(block):
        raise ValueError(
            f"Block '{name}' looks like raw read counts, and ComBat needs logarithms. "
            "Put LogCPM before BatchCorrector, or name the other blocks in block=."
        )
    cells = block.values[:, :: block.shape[1] // 100 + 1]
    cells = cells[~np.isnan(cells)]
    if is_named or name == "features" or not len(cells):
        return
    if (cells == cells.round()).all() and np.ptp(cells) <= _MAX_CALL_RANGE:
        raise ValueError(
            f"Block '{name}' holds calls, such as mutations, which ComBat would turn "
            "into fractions. Name the blocks to correct in block=."
        )


def _check_not_confounded(batch: NDArray, design: NDArray, terms: NDArray) -> None:
    """Refuse covariates of which some combination is constant within every batch."""
    if not design.shape[1]:
        return
    scaled = design / np.linalg.norm(design, axis=0)
    within = scaled - pd.DataFrame(scaled).groupby(batch).transform("mean").to_numpy()
    ranks = [np.linalg.matrix_rank(matrix, tol=1e-8) for matrix in (within, scaled)]
    if ranks[0] == ranks[1]:
        return
    is_constant = np.linalg.norm(within, axis=0) < 1e-8
    culprits = terms[is_constant] if is_constant.any() else terms
    problem = (
        f"The covariates {preview(culprits)} are confounded with the batch, so their "
        "effects cannot be told from its effect"
    )
    if not is_evaluating():
        raise ValueError(f"{problem}. Leave them out of covariates=.")
    warn(f"{problem} in some training folds, and are removed with it there.")
