"""The SparseFactorModel estimator."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.blocks import match_features, select_columns, uncovered
from sklearn_omics._core.categories import CovariateEncoding
from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linalg import (
    Standardized,
    chunks,
    group_equal_rows,
    reciprocal,
)
from sklearn_omics._core.linear import form_of_covariates
from sklearn_omics._core.messages import check_count, check_number, check_option, warn
from sklearn_omics._core.parallel import draw_seeds, make_rng, parallel_map
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._base import (
    LinearDecomposition,
    is_auto,
    resolve_n_components,
    warn_of_padding,
)
from sklearn_omics.decomposition._imputation import ImputingDecomposition
from sklearn_omics.decomposition._sparse._gibbs import diagnose, run_chain
from sklearn_omics.decomposition._sparse._search import MIN_MEMBERS, Search, pad
from sklearn_omics.decomposition._sparse._variational import (
    Data,
    Fit,
    Loadings,
    completed_values,
    infer_scores,
)

_CLIP = 4  # SDs; heavier tails would each become a factor of one sample
_MAX_R_HAT = 1.1


class SparseFactorModel(ImputingDecomposition, LinearDecomposition):
    """Bayesian factor analysis in which each factor has few genes.

    Loadings have a spike-and-slab prior, and each gene has its own noise variance. A
    search that adds, splits, turns, merges and prunes factors chooses their number.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        ``"auto"`` keeps the factors that the data support, which may be none. If an
        integer asks for more, principal components of the residuals fill the rest.
    max_components : int, default=150
        The most factors that ``"auto"`` may keep.
    solver : {"variational", "gibbs"}, default="variational"
        ``"gibbs"`` samples the posterior, starting from the variational fit.
    design : str or list, default=None
        Blocks or columns of known covariates, such as batch or treatment. They are
        fitted beside the factors, and scores are free of their effects.
    seed_features : list of str, default=None
        Model these features first, then recruit those that their factors explain.
    max_features : int, default=1000
        Where that recruitment stops.
    score_prior : {"gaussian", "dirichlet"}, default="gaussian"
        With ``"dirichlet"`` the sampler lets samples cluster, by a Dirichlet process.
    n_draws : int, default=500
        Draws kept from each chain, after a quarter as many to warm up.
    n_chains : int, default=2
        Number of chains.
    max_iter : int, default=200
        The most variational sweeps once the search has ended.
    tol : float, default=1e-5
        Stop when a sweep raises the bound by less than this for each table cell.
    n_jobs : int, default=None
        Chains to run at once, through joblib.
    verbose : bool, default=False
        Show progress.
    random_state : int, RandomState or Generator, default=None
        Seeds the sampler, and the search above 4,096 features.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Posterior mean loadings, in input units for a score of one, with the strongest
        factor first. ``loadings_`` is its labelled transpose.
    components_std_ : ndarray of shape (n_components, n_features)
        Their posterior SDs.
    inclusion_probability_ : ndarray of shape (n_components, n_features)
        The probability that a loading is not zero.
    noise_variance_ : ndarray of shape (n_features,)
        In input units. A feature that is not modelled has its whole variance.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The share of the standardised variance that a factor adds to the earlier ones.
    factor_covariance_ : ndarray of shape (n_components, n_components)
        The prior correlation between the factors.
    design_effects_ : DataFrame of shape (n_terms, n_features)
        The effect of each known covariate, in input units.
    modelled_ : ndarray of bool, of shape (n_features,)
        The features that vary, are not in `design` and, with seeds, were recruited.
    lower_bound_ : float
        The variational bound on the standardised data, up to a constant.
    diagnostics_ : DataFrame
        After sampling, ``r_hat`` and ``effective_draws`` of the log-likelihood and of
        each factor's variance explained.
    n_clusters_ : float
        With Dirichlet-process scores, the mean number of clusters.
    n_components_ : int
        Number of factors.
    n_iter_ : int
        Variational sweeps in all.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    Unlike the paper, the model has no founder genes, clips training values at four
    SDs, and by default has Gaussian scores, of which pairs may correlate.

    References
    ----------
    Lucas, Kung and Chi (2010). Latent factor analysis to discover pathway-associated
    putative segmental aneuploidies in human cancers. PLoS Comput Biol 6(9).

    Examples
    --------
    >>> from sklearn_omics import SparseFactorModel
    >>> from sklearn_omics.datasets import make_sparse_factors
    >>> X = make_sparse_factors(150, n_features=800, n_factors=4, random_state=0).X
    >>> model = SparseFactorModel().fit(X)
    >>> model.n_components_
    4
    >>> model.members().columns[:4].tolist()
    ['component', 'feature', 'probability', 'loading']
    """

    _prefix = "sfm"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        max_components: int = 150,
        solver: str = "variational",
        design: Any = None,
        seed_features: Any = None,
        max_features: int = 1000,
        score_prior: str = "gaussian",
        n_draws: int = 500,
        n_chains: int = 2,
        max_iter: int = 200,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.solver = solver
        self.design = design
        self.seed_features = seed_features
        self.max_features = max_features
        self.score_prior = score_prior
        self.n_draws = n_draws
        self.n_chains = n_chains
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def members(
        self, threshold: float = 0.95, *, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """List each factor's genes, strongest first.

        Parameters
        ----------
        threshold : float, default=0.95
            The inclusion probability that a member exceeds. Much lower ones are
            overconfident.
        confidence_level : float, default=0.95
            The coverage of the posterior intervals.

        Returns
        -------
        DataFrame
            ``component``, ``feature``, ``probability``, and the ``loading`` with its
            ``ci_low`` and ``ci_high``. Variational intervals are too narrow; for
            calibrated ones, use ``solver="gibbs"``.
        """
        self._check_fitted()
        check_number(threshold, "threshold", 0, 1)
        check_number(confidence_level, "confidence_level", 0, 1, closed=False)
        cells = self._member_cells(self.inclusion_probability_ > threshold)
        probability, mean = self.inclusion_probability_[cells], self.components_[cells]
        quantile = partial(_quantile, probability, mean, self.components_std_[cells])
        return self._member_table(
            cells,
            probability=probability,
            loading=mean,
            ci_low=quantile((1 - confidence_level) / 2),
            ci_high=quantile((1 + confidence_level) / 2),
        )

    def score_samples(self, X: Any) -> NDArray:
        """Give each sample's log-likelihood, over the values that it has.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns, usually held out.

        Returns
        -------
        ndarray of shape (n_samples,)
            In input units, given the known covariates. Features that were constant in
            training do not count.
        """
        table = self._match_levels(self._read(X))
        table.require_observed(self._needed)
        used = self.noise_variance_ > 0
        # A loading's uncertainty acts on a new sample as more noise.
        variance = self.noise_variance_ + np.square(self.components_std_).sum(axis=0)
        noise_sd = np.sqrt(variance[used])
        values = (self._adjusted(table).values - self.mean_)[:, used] / noise_sd
        root = np.linalg.cholesky(self.factor_covariance_)
        loadings = root.T @ self.components_[:, used] / noise_sd
        missing = np.isnan(values)
        values[missing] = 0
        deviance = np.vecdot(values, values) + ~missing @ np.log(
            2 * np.pi * noise_sd**2
        )
        evidence = values @ loadings.T
        whole = np.eye(len(loadings)) + loadings @ loadings.T
        for rows in group_equal_rows(missing):
            lost = loadings[:, missing[rows[0]]]
            precision = whole - lost @ lost.T
            scores = np.linalg.solve(precision, evidence[rows].T).T
            deviance[rows] += np.linalg.slogdet(precision)[1]
            deviance[rows] -= np.vecdot(scores, evidence[rows])
        return -deviance / 2

    def score(self, X: Any, y: Any = None) -> float:
        """Give the samples' mean log-likelihood.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns, usually held out.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        float
            The mean of :meth:`score_samples`.
        """
        return float(self.score_samples(X).mean())

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a linear score of the factors in terms of the input columns.

        Parameters
        ----------
        form : LinearForm
            A form on the scores.

        Returns
        -------
        LinearForm
            The form that gives a complete row the same score.
        """
        genes = super().fold_linear_form(form)
        weights = -self.design_effects_.to_numpy() @ genes.weights
        columns = self.design_columns_
        design = form_of_covariates(weights, self.design_encoding_, len(columns))
        design.intercept -= weights @ self.design_encoding_.mean
        return genes.plus(design.placed(columns, self.n_features_in_))

    @property
    def _needed(self) -> NDArray | None:
        return None if self.modelled_.all() else self.modelled_.nonzero()[0]

    @property
    def _covariate_columns(self) -> NDArray:
        return self.design_columns_

    def _modelled_terms(self) -> NDArray:
        # Genes that seeds could have recruited, but did not, are still background.
        return self.noise_variance_ > 0

    def _feature_weights(self) -> pd.DataFrame:
        return super()._feature_weights() / self.scale_[:, None]

    def _members(self) -> NDArray:
        return self.inclusion_probability_ > 0.95

    def _fit(self, table: Table) -> None:
        self._check_parameters()
        table = table.named()
        self.design_columns_ = select_columns(self.design, table, "design")
        features = uncovered({"design": self.design_columns_}, table.shape[1])
        table.take(features).require_numeric("SparseFactorModel, outside design=,")
        features = features[self.moments_.std[features] > 0]
        if not len(features):
            raise ValueError("Every feature is constant: there is nothing to factor.")
        covariates = table.take(self.design_columns_)
        self.design_encoding_ = CovariateEncoding.learn(covariates)
        design = self._design(table)
        design_scale = design.std(axis=0)

        values, scale = self._standardize(table, features)
        # The search amplifies rounding, so the samples get an order of their own.
        order = np.argsort(np.nansum(np.abs(values[:1000]), axis=0, dtype=np.float64))
        for part in chunks(*values.shape):
            values[part] = values[part][:, order]
        data = Data.from_values(values, design[order] / design_scale)
        fit, chosen = self._solve(data, table.take(features))
        self.modelled_ = np.zeros(table.shape[1], dtype=bool)
        self.modelled_[features[chosen]] = True
        self.scale_ = np.ones(table.shape[1])
        self.scale_[features] = scale
        self.noise_variance_ = np.zeros(table.shape[1])
        self.noise_variance_[features] = self.moments_.std[features] ** 2
        self._store(table, fit, features[chosen], design_scale)

    def _standardize(self, table: Table, features: NDArray) -> tuple[NDArray, NDArray]:
        """Return clipped z-scores, features by samples, and what scales them back."""
        values = np.empty((len(features), table.shape[0]), dtype=np.float32)
        scale = self.moments_.std[features]
        for part in chunks(*values.shape):
            piece = table.values[:, features[part]] - self.mean_[features[part]]
            piece = (piece / scale[part]).clip(-_CLIP, _CLIP)
            piece -= np.nanmean(piece, axis=0)
            spread = np.sqrt(np.nanmean(np.square(piece), axis=0))
            values[part] = (piece / spread).T
            scale[part] *= spread
        return values, scale

    def _solve(self, data: Data, table: Table) -> tuple[Fit, NDArray]:
        """Return the fit, and the rows of `data` that it models."""
        rank = max(min(data.n_free - data.n_known, data.n_features), 0)
        count = partial(resolve_n_components, self.n_components, shape=table.shape)
        auto = is_auto(self.n_components)
        cap = min(self.max_components, rank) if auto else count(rank)
        search = Search(cap, self.tol, make_rng(self.random_state), self.verbose)
        if self.seed_features is None:
            fit, chosen = search.run(data), np.arange(data.n_features)
        else:
            seeds = match_features(
                self.seed_features, table.names, "seed_features", minimum=MIN_MEMBERS
            )
            fit, chosen = search.evolve(data, seeds, self.max_features)
            data = data.take(chosen)
        fit = search.refine(data, fit, self.max_iter)
        if not search.converged:
            warn(
                f"SparseFactorModel did not converge in {self.max_iter} sweeps. Raise "
                "max_iter or tol.",
                ConvergenceWarning,
            )
        self.n_iter_, self.lower_bound_ = search.n_sweeps, fit.bound
        fit = _arranged(data, fit)
        if self.solver == "gibbs":
            fit = self._sample(data, fit)
        if not auto and (found := len(fit.loadings) - data.n_known) < cap:
            fit = pad(data, fit, cap - found)
            count(len(fit.loadings) - data.n_known)
            warn_of_padding(found, cap)
        return fit, chosen

    def _sample(self, data: Data, fit: Fit) -> Fit:
        dirichlet = self.score_prior == "dirichlet"
        chains = parallel_map(
            partial(run_chain, data, fit, self.n_draws, dirichlet, self.verbose),
            draw_seeds(self.random_state, self.n_chains),
            n_jobs=self.n_jobs,
            label="Chains",
        )
        mean, square, inclusion, noise, n_clusters, traces = map(
            np.array, zip(*chains, strict=True)
        )
        traces = np.delete(traces, 1 + np.arange(data.n_known), axis=2)
        names = [f"{self._prefix}{number}" for number in range(traces.shape[2] - 1)]
        self.diagnostics_ = pd.DataFrame(
            np.column_stack(diagnose(traces)),
            ["log_likelihood", *names],
            ["r_hat", "effective_draws"],
        )
        if dirichlet:
            self.n_clusters_ = float(n_clusters.mean())
        if (worst := self.diagnostics_["r_hat"].max()) > _MAX_R_HAT:
            warn(
                f"The chains have not converged: R-hat reaches {worst:.2f} (see "
                "diagnostics_). Raise n_draws.",
                ConvergenceWarning,
            )
        mean = mean.mean(axis=0)
        variance = np.maximum(square.mean(axis=0) - mean**2, 0)
        loadings = Loadings(mean, variance, inclusion.mean(axis=0), np.zeros(len(mean)))
        values = completed_values(data, fit)
        return infer_scores(data, values, loadings, noise.mean(axis=0), fit.prior)

    def _store(
        self, table: Table, fit: Fit, features: NDArray, design_scale: NDArray
    ) -> None:
        def widened(values: NDArray) -> NDArray:
            full = np.zeros((len(values), table.shape[1]))
            full[:, features] = values
            return full

        n_known = len(design_scale)
        latent, scale = fit.loadings[n_known:], self.scale_[features]
        self.n_components_ = len(latent)
        self.components_ = widened(latent.mean * scale)
        self.components_std_ = widened(np.sqrt(latent.variance.clip(0)) * scale)
        self.inclusion_probability_ = widened(latent.inclusion)
        self.noise_variance_[features] = fit.noise * scale**2
        self.factor_covariance_ = np.linalg.inv(fit.prior.precision)
        self.design_effects_ = pd.DataFrame(
            widened(fit.loadings.mean[:n_known] * scale / design_scale[:, None]),
            self.design_encoding_.names,
            pd.Index(table.names, dtype=object),
        )
        scores = fit.scores[:, n_known:]
        covariance = fit.score_covariance[n_known:, n_known:]
        root = np.linalg.cholesky(scores.T @ scores / len(scores) + covariance)
        added = np.square(root.T @ latent.mean).sum(axis=1)
        self.explained_variance_ratio_ = added / len(features)

        adjusted = self._adjusted(table)
        factor = self.modelled_ * reciprocal(np.sqrt(self.noise_variance_))
        self._learn_scorers(
            Standardized(adjusted.values, self.mean_, factor, None, adjusted.complete),
            table,
            (self.components_ * factor).T @ covariance,
        )

    def _design(self, table: Table) -> NDArray:
        terms = self.design_encoding_.encode(table.named().take(self.design_columns_))
        return terms.values - self.design_encoding_.mean

    def _adjusted(self, table: Table) -> Table:
        """Remove the effects of the known covariates."""
        if not len(self.design_effects_):
            return table
        effects = self._design(table) @ self.design_effects_.to_numpy()
        return replace(table, values=np.subtract(table.values, effects, out=effects))

    def _scores(self, table: Table) -> NDArray:
        return super()._scores(self._adjusted(table))

    def _check_parameters(self) -> None:
        check_option(self.solver, "solver", ("variational", "gibbs"))
        check_option(self.score_prior, "score_prior", ("gaussian", "dirichlet"))
        if self.score_prior == "dirichlet" and self.solver != "gibbs":
            raise ValueError("score_prior='dirichlet' needs solver='gibbs'.")
        for name in ("max_components", "max_features", "n_chains", "max_iter"):
            check_count(getattr(self, name), name)
        check_count(self.n_draws, "n_draws", 8)
        check_number(self.tol, "tol")


def _arranged(data: Data, fit: Fit) -> Fit:
    """Order the factors by their squared loadings, and make their cubes positive."""
    mean = fit.loadings.mean[data.n_known :]
    order = np.argsort(-np.vecdot(mean, mean), kind="stable")
    signs = np.where(np.vecdot(mean, np.square(mean))[order] < 0, -1, 1)
    loadings = fit.loadings[np.append(np.arange(data.n_known), data.n_known + order)]
    loadings.mean[data.n_known :] *= signs[:, None]
    precision = fit.prior.precision[np.ix_(order, order)] * np.outer(signs, signs)
    prior = fit.prior._replace(precision=precision)
    return infer_scores(data, completed_values(data, fit), loadings, fit.noise, prior)


def _quantile(inclusion: NDArray, mean: NDArray, std: NDArray, level: float) -> NDArray:
    """Return a quantile of the spike and Gaussian slab that have these moments."""
    center = mean / inclusion
    spread = np.sqrt(np.maximum((std**2 + mean**2) / inclusion - center**2, 1e-300))
    below = inclusion * ndtr(-center / spread)
    within = np.where(level < below, level, level - 1 + inclusion) / inclusion
    in_spike = (below <= level) & (level <= below + 1 - inclusion)
    return np.where(in_spike, 0, center + spread * ndtri(within.clip(1e-12, 1 - 1e-12)))
