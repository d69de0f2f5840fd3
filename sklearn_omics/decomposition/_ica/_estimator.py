"""The EnsembleICA estimator."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.linalg import Moments, Standardized, chunks, reciprocal
from sklearn_omics._core.matching import matched_correlations
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    component_name,
    warn,
)
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._base import (
    LinearDecomposition,
    is_auto,
    resolve_n_components,
    warn_of_padding,
)
from sklearn_omics.decomposition._ica._solver import (
    ICASolution,
    residual_components,
    solve_ica,
    with_components,
)
from sklearn_omics.decomposition._ica._start import (
    equalize_noise,
    find_subspace,
    remove_profile,
)
from sklearn_omics.decomposition._imputation import ImputingDecomposition

# The kinds of component, in the order in which they are listed.
_COMMON, _FOUND, _PADDING = range(3)


class EnsembleICA(ImputingDecomposition, LinearDecomposition):
    """Independent gene signatures with error bars, by variational Bayes.

    Each sample is a mix of signatures, plus noise of its own level. The signatures are
    independent across genes; their amounts, which are the scores, may correlate.
    "Ensemble learning" is an old name for variational Bayes, not bagging.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        ``"auto"`` keeps the components that the data support, which may be none. If an
        integer asks for more, principal components of the residuals fill the rest.
    center : bool, default=True
        Give each gene a mean. Without one, the profile of the gene means becomes the
        first component, as in the paper, unless the genes are centred already.
    max_components : int, default=50
        The most that ``"auto"`` may keep; it never passes two thirds of the samples.
    n_init : int, default=1
        Number of starts. The one with the highest bound is kept. A start that arrives
        at the first one's signatures, with correlations over 0.995, stops there.
    max_iter : int, default=500
        The most iterations of each.
    tol : float, default=5e-5
        Stop when five iterations raise the bound by less than this for each loading
        and amount.
    n_jobs : int, default=None
        Starts to run at once after the first, through joblib.
    verbose : bool, default=False
        Show progress.
    random_state : int, RandomState or Generator, default=None
        Seeds the starts.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The signatures, with unit variance and positive skew, in order of data power.
        ``loadings_`` is its labelled transpose.
    components_std_ : ndarray of shape (n_components, n_features)
        Their standard errors, which include the uncertainty of the rotation.
    noise_variance_ : ndarray of shape (n_features,)
        Each gene's noise in an average sample. :meth:`noise_level` gives the samples'.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's data power over the table's. Correlated ones overlap.
    baseline_ : ndarray of shape (n_features,)
        The gene means, weighted against noisy samples; zero with ``center=False``.
    scale_ : ndarray of shape (n_features,)
        Each gene's residual SD, relative to the others'; zero for a constant one.
    stability_ : ndarray of shape (n_components,)
        With several starts, each signature's mean correlation with its match in the
        others.
    lower_bounds_ : ndarray of shape (n_iter + 1,)
        The variational bound at each iteration.
    n_components_ : int
        Number of components.
    n_iter_ : int
        Iterations of the start that was kept.
    mean_ : ndarray of shape (n_features,)
        Each feature's mean in training.
    moments_ : named tuple of ndarray
        Their ``mean``, ``std`` and share ``observed``, for checking another cohort.
    levels_ : dict of int to list
        The categories of each categorical column that the model uses, by position.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    Unlike the paper, the model scales each gene by its residual SD, and gives each
    sample an offset, which is no component.

    References
    ----------
    Saidi and others (2004). Independent component analysis of microarray data in the
    study of endometrial cancer. Oncogene 23:6677.

    Examples
    --------
    >>> from sklearn_omics import EnsembleICA
    >>> from sklearn_omics.datasets import make_independent_signatures
    >>> data = make_independent_signatures(random_state=0)
    >>> ica = EnsembleICA(random_state=0).fit(data.X)
    >>> ica.n_components_
    8
    >>> error = (ica.denoise(data.X) - data.signal) ** 2
    >>> bool(error.mean(axis=None) < 0.1)  # the noise has a variance of 1
    True
    """

    _prefix = "ica"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        center: bool = True,
        max_components: int = 50,
        n_init: int = 1,
        max_iter: int = 500,
        tol: float = 5e-5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.max_components = max_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def denoise(self, X: Any, drop: Any = ()) -> pd.DataFrame | NDArray:
        """Rebuild samples without their noise, and without chosen components.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns. Missing values are filled in.
        drop : int, str or list, default=()
            Components to leave out, by number or by name.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features)
            In input units; with the labels of `X`, if it has any.
        """
        table = self._read_samples(X)
        scores = self._scores_and_offset(table)
        names = self._component_names().tolist()
        for component in as_list(drop):
            scores[:, names.index(component_name(names, component))] = 0
        return table.with_values(self._rebuild(scores, table.values.dtype)).to_output()

    def noise_level(self, X: Any) -> pd.Series:
        """Give each sample's noise SD, for an average gene.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        Series
            The residual SD. For a new sample it includes the model's own error, and
            for a training sample it lacks the noise that the model absorbed.
        """
        table = self._read_samples(X)
        noise = self._residual_variance(table, self._scores_and_offset(table))
        return pd.Series(np.sqrt(noise), table.samples, name="noise_sd")

    def scores_std(self, X: Any) -> pd.DataFrame:
        """Give the error bars of the amounts, for training samples or new ones.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame of shape (n_samples, n_components)
            The SD of each score, from the sample's noise and gaps and from the
            uncertainty of the signatures.
        """
        table = self._read_samples(X)
        scores = self._scores_and_offset(table)
        squares = np.square(self._weights()[:, :-1])
        total = squares.sum(axis=0)
        # Training residuals lack the noise that went into the means and signatures.
        noise = self._residual_variance(table, scores) * self._noise_inflation_
        variance = np.outer(noise, total)
        variance += np.square(scores[:, :-1]) @ self._mixing_variance_
        if not table.complete:
            observed = ~np.isnan(table.values) @ squares
            variance *= total / np.maximum(observed, 1e-3 * total)
        return self._by_component(np.sqrt(variance), table.samples)

    def members(
        self,
        rule: str = "percentile",
        *,
        percentile: float = 95,
        confidence_level: float = 0.999,
    ) -> pd.DataFrame:
        """List each component's genes, strongest first.

        Parameters
        ----------
        rule : {"percentile", "interval"}, default="percentile"
            The paper's rule takes the loadings beyond a percentile of the positive
            ones, and likewise of the negative ones. ``"interval"`` takes those whose
            interval excludes zero.
        percentile : float, default=95
            That percentile.
        confidence_level : float, default=0.999
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            ``component``, ``feature``, ``loading``, ``ci_low`` and ``ci_high``.
        """
        self._check_fitted()
        check_option(rule, "rule", ("percentile", "interval"))
        check_number(confidence_level, "confidence_level", 0, 1, closed=False)
        margin = ndtri((1 + confidence_level) / 2) * self.components_std_
        if rule == "percentile":
            cells = self._member_cells(self._members(percentile))
        else:
            cells = self._member_cells(np.abs(self.components_) > margin)
        loading = self.components_[cells]
        return self._member_table(
            cells,
            loading=loading,
            ci_low=loading - margin[cells],
            ci_high=loading + margin[cells],
        )

    def _thresholds(self, percentile: float) -> NDArray:
        """Return each component's lower and upper limit under the paper's rule."""
        check_number(percentile, "percentile", 0, 100)
        limits = np.zeros((self.n_components_, 2))
        for row, loadings in enumerate(self.components_):
            for side, sign in enumerate((-1, 1)):
                sizes = np.abs(loadings[sign * loadings > 0])
                if len(sizes):
                    limits[row, side] = sign * np.percentile(sizes, percentile)
        return limits

    def _members(self, percentile: float = 95) -> NDArray:
        limits = self._thresholds(percentile)
        return (self.components_ < limits[:, :1]) | (self.components_ > limits[:, 1:])

    def _feature_weights(self) -> pd.DataFrame:
        return super()._feature_weights() * reciprocal(self.scale_)[:, None]

    def _read_samples(self, X: Any) -> Table:
        table = self._match_levels(self._read(X))
        table.require_observed()
        return table

    def _scores_and_offset(self, table: Table) -> NDArray:
        return super()._scores(table)

    def _scores(self, table: Table) -> NDArray:
        return self._scores_and_offset(table)[:, :-1]

    def _patterns(self) -> NDArray:
        """Return the signatures, and last the pattern of a sample's offset."""
        return np.vstack([self.components_, self.scale_])

    def _weights(self) -> NDArray:
        """Return the least-squares weights of the scaled genes, the offset's last."""
        patterns = self._patterns() * reciprocal(self.scale_)
        inverse_lengths = reciprocal(np.linalg.norm(patterns, axis=1))
        patterns *= inverse_lengths[:, None]
        inverse = np.linalg.pinv(patterns @ patterns.T, hermitian=True)
        return (inverse @ patterns).T * inverse_lengths

    def _expected_values(self, table: Table) -> NDArray:
        return self._rebuild(self._scores_and_offset(table), table.values.dtype)

    def _rebuild(self, scores: NDArray, dtype: Any = np.float64) -> NDArray:
        values = scores.astype(dtype) @ self._patterns().astype(dtype)
        values += self.baseline_
        return values

    def _residual_variance(self, table: Table, scores: NDArray) -> NDArray:
        used = self.scale_ > 0
        variance = np.empty(len(scores))
        for rows in chunks(*table.shape):
            residuals = (table.values[rows] - self._rebuild(scores[rows]))[:, used]
            freedom = np.count_nonzero(~np.isnan(residuals), axis=1) - scores.shape[1]
            squares = np.nansum(np.square(residuals / self.scale_[used]), axis=1)
            variance[rows] = squares / np.maximum(freedom, 1)
        return variance

    def _fit(self, table: Table) -> None:
        check_option(self.center, "center", (True, False))
        for name in ("max_components", "n_init", "max_iter"):
            check_count(getattr(self, name), name)
        check_number(self.tol, "tol")
        table.require_numeric("EnsembleICA")
        genes = np.flatnonzero(self.moments_.std > 0)
        if not len(genes):
            raise ValueError("Every feature is constant: there is nothing to separate.")

        moments = self.moments_.take(genes)
        values, gaps = _standardize(table, genes, moments)
        scale = equalize_noise(values, gaps, moments)
        profile = moments.mean / scale
        gains = None if self.center else remove_profile(values, profile)
        n_common = 0 if gains is None else 1
        n_sought = self._most_components(values.shape, n_common) - n_common
        best, *others = self._solve(values, gaps, n_sought)

        tiers = [_FOUND] * len(best.signatures)
        if not is_auto(self.n_components) and len(tiers) < n_sought:
            padding = residual_components(best, values, gaps, n_sought - len(tiers))
            best = with_components(best, *padding, variance=1.0)
            rank = n_common + len(best.signatures)
            resolve_n_components(self.n_components, rank, table.shape)
            warn_of_padding(n_common + len(tiers), rank)
            tiers += [_PADDING] * len(padding[0])
        if gains is not None:
            signature = (profile + best.gene_means)[None]
            variance = best.noise.mean() / len(values)
            best = with_components(best, signature, gains[:, None], variance)
            tiers.append(_COMMON)
        self._store(table, genes, scale, best, tiers)
        if others:
            signatures = self.components_[n_common:, genes] / scale
            matched = [
                matched_correlations(signatures, run.signatures) for run in others
            ]
            self.stability_ = np.append(np.ones(n_common), np.mean(matched, axis=0))

    def _most_components(self, shape: tuple[int, int], n_common: int) -> int:
        n_samples, n_genes = shape
        # Gene means take one dimension of the samples, and offsets one of the genes.
        rank = min(n_samples - 1 + n_common, n_genes - 1)
        if is_auto(self.n_components):
            return min(self.max_components, 2 * n_samples // 3, rank)
        return resolve_n_components(self.n_components, rank, shape)

    def _solve(
        self, values: NDArray, gaps: tuple[NDArray, ...], max_components: int
    ) -> list[ICASolution]:
        """Return the solution of each start, the one with the highest bound first."""
        solve = partial(
            solve_ica,
            values,
            gaps,
            find_subspace(values, gaps, max_components),
            max_iter=self.max_iter,
            tol=self.tol,
        )
        first_seed, *other_seeds = draw_seeds(self.random_state, self.n_init)
        solutions = [solve(first_seed, verbose=self.verbose)]
        if other_seeds:
            solutions += parallel_map(
                partial(solve, known=solutions[0].signatures),
                other_seeds,
                n_jobs=self.n_jobs,
                label="Starts",
                verbose=self.verbose,
            )
        solutions.sort(key=lambda solution: -solution.bounds[-1])
        if not solutions[0].converged:
            warn(
                f"EnsembleICA did not converge in {self.max_iter} iterations. Raise "
                "max_iter or tol.",
                ConvergenceWarning,
            )
        return solutions

    def _store(
        self,
        table: Table,
        genes: NDArray,
        scale: NDArray,
        solution: ICASolution,
        tiers: list[int],
    ) -> None:
        """Bring a solution to input units, and sort each tier of it by data power."""
        n_samples, n_features = table.shape
        # The root mean square of the scales, computed so that it cannot overflow.
        unit = scale.max() * np.sqrt(np.mean(np.square(scale / scale.max())))
        self.scale_ = np.zeros(n_features)
        self.scale_[genes] = scale / unit

        def widened(values: NDArray) -> NDArray:
            full = np.zeros((len(values), n_features))
            full[:, genes] = values
            return full

        signatures = widened(solution.signatures) * self.scale_
        power = np.square(solution.amounts).sum(axis=0)
        power *= np.square(signatures).sum(axis=1)
        order = np.lexsort((-power, tiers))
        centred = signatures[order] - signatures[order].mean(axis=1, keepdims=True)
        signs = np.where(np.vecdot(centred, np.square(centred)) < 0, -1, 1)
        signs[np.take(tiers, order) == _COMMON] = 1
        spread = (signs * centred.std(axis=1))[:, None]
        self.components_ = signatures[order] / spread
        self.n_components_ = len(order)

        # A gene with gaps was measured in fewer samples.
        rescaling = np.square(self.scale_ / spread) * reciprocal(self.moments_.observed)
        mixing = solution.mixing_variance[np.ix_(order, order)]
        mixing *= np.square(spread.T / spread)
        self.components_std_ = np.sqrt(
            widened(solution.sampling_variance[order]) * rescaling
            + mixing @ np.square(self.components_)
        )

        total = np.square(self.moments_.std[genes] / unit).sum()
        self.baseline_ = self.mean_.copy()
        if self.center:
            self.baseline_[genes] += solution.gene_means * scale
        else:
            self.baseline_[genes] = 0
            total += np.square(self.mean_[genes] / unit).sum()
        self.explained_variance_ratio_ = power[order] / (n_samples * total)
        self.noise_variance_ = solution.noise.mean() * np.square(unit * self.scale_)
        self.lower_bounds_ = np.array(solution.bounds)
        self.n_iter_ = len(solution.bounds) - 1

        weights = self._weights()
        factor = reciprocal(self.scale_)
        # A signature's own error blurs the amounts, and shrinkage biases their scale.
        variance = widened(solution.signature_variance[order]) * rescaling
        blur = variance @ np.square(factor[:, None] * weights[:, :-1])
        bias = np.diag(np.square(variance.mean(axis=1) / 2))
        self._mixing_variance_ = mixing + blur + bias
        self._noise_inflation_ = 1 + 1 / n_samples
        design = Standardized(
            table.values, self.baseline_, factor, complete=table.complete
        )
        self._learn_scorers(design, table, weights)


def _standardize(
    table: Table, genes: NDArray, moments: Moments
) -> tuple[NDArray, tuple[NDArray, ...]]:
    """Return z-scores in the table's precision, zero in the gaps, and those gaps."""
    values = np.empty((table.shape[0], len(genes)), dtype=table.values.dtype)
    for columns in chunks(*values.shape[::-1]):
        centred = table.values[:, genes[columns]] - moments.mean[columns]
        values[:, columns] = centred / moments.std[columns]
    if table.complete:
        return values, (np.empty(0, dtype=np.intp),) * 2
    gaps = np.divmod(np.flatnonzero(np.isnan(values)), len(genes))
    values[gaps] = 0
    return values, gaps
