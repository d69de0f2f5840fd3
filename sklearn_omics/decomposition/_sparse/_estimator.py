"""The SparseFactorModel estimator."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.blocks import covered, resolve_blocks
from sklearn_omics._core.categories import CovariateEncoding
from sklearn_omics._core.gene_names import gene_columns
from sklearn_omics._core.linalg import Standardized, reciprocal
from sklearn_omics._core.messages import check_count, check_number, check_option, warn
from sklearn_omics._core.parallel import draw_seeds, make_rng
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._base import (
    is_auto,
    resolve_n_components,
    warn_of_padding,
)
from sklearn_omics.decomposition._sparse._births import pad
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._fitted import FittedSparseFactors
from sklearn_omics.decomposition._sparse._gibbs import (
    ChainSummary,
    diagnose,
    run_chains,
)
from sklearn_omics.decomposition._sparse._inputs import (
    Part,
    choose_likelihoods,
    design_columns,
    feature_blocks,
    linked_values,
    standardize,
    with_declared_classes,
)
from sklearn_omics.decomposition._sparse._likelihoods import LIKELIHOODS
from sklearn_omics.decomposition._sparse._linked import LinkedBlock
from sklearn_omics.decomposition._sparse._posterior import (
    calibrated_variance,
)
from sklearn_omics.decomposition._sparse._search import MIN_MEMBERS, Search
from sklearn_omics.decomposition._sparse._solver import Solution, finish
from sklearn_omics.decomposition._sparse._variational import Fit

_MAX_R_HAT = 1.1
_SPARE_FACTORS = 2


class SparseFactorModel(FittedSparseFactors):
    """Bayesian factor analysis in which each factor has few genes.

    Loadings have a spike-and-slab prior, and each gene has its own noise variance. A
    search that adds, splits, turns, merges and prunes factors chooses their number.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        ``"auto"`` keeps the factors that the data support, which may be none. If an
        integer asks for more, principal components of the residuals fill the rest.
    max_components : int, default=150
        The most factors that ``"auto"`` may keep. A search that reaches it warns.
        Raising it also gives the search more rounds.
    blocks : list, dict or int, default=None
        The blocks to model, by default those of the column prefixes. A factor has its
        own share of members in each.
    likelihood : {"auto", "gaussian", "bernoulli"} or dict, default="auto"
        For all blocks, or by block. ``"auto"`` is Bernoulli for a block of zeros and
        ones, and Gaussian otherwise. Within a Gaussian block, it fits five or more
        columns of rare events, such as mutations, as Bernoulli too.
    solver : {"variational", "gibbs"}, default="variational"
        ``"gibbs"`` samples the posterior, starting from the variational fit.
    design : str, list or dict, default=None
        Blocks or columns of known covariates, such as batch or treatment. They are
        fitted beside the factors, and scores are free of their effects. A column of a
        few whole numbers needs a dict that calls it ``"categorical"`` or ``"numeric"``.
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
    max_iter : int, default=1000
        The most variational sweeps once the search has ended.
    tol : float, default=5e-5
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
        Posterior mean loadings, in input units for a score of one: in a Bernoulli
        block, the mean change in probability. ``loadings_`` is its labelled transpose.
    components_std_ : ndarray of shape (n_components, n_features)
        Their posterior SDs. The variational ones are widened by what the mean field
        leaves out.
    inclusion_probability_ : ndarray of shape (n_components, n_features)
        The probability that a loading is not zero.
    major_ : ndarray of bool, of shape (n_components,)
        The factors that explain 2% or more of some block. They come first; beyond
        that, factors are ordered by the sum of their shares of the blocks.
    blocks_ : dict
        The positions of each block's columns.
    likelihoods_ : dict
        The name of each block's likelihood.
    noise_variance_ : ndarray of shape (n_features,)
        In input units. A feature that is not modelled has its whole variance.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The share of the standardised variance that a factor adds to the earlier ones.
    factor_covariance_ : ndarray of shape (n_components, n_components)
        The prior correlation between the factors.
    design_effects_ : DataFrame of shape (n_terms, n_features)
        The effect of each known covariate, in input units.
    scale_ : ndarray of shape (n_features,)
        Each feature's SD after clipping. Loadings over it compare across features.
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
        Variational sweeps of the search and after it.
    moments_ : named tuple of ndarray
        Each feature's ``mean``, ``std`` and share ``observed`` in training.
    levels_ : dict of int to list
        The categories of each categorical column that the model uses, by position.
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
        blocks: Any = None,
        likelihood: Any = "auto",
        solver: str = "variational",
        design: Any = None,
        seed_features: Any = None,
        max_features: int = 1000,
        score_prior: str = "gaussian",
        n_draws: int = 500,
        n_chains: int = 2,
        max_iter: int = 1000,
        tol: float = 5e-5,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.blocks = blocks
        self.likelihood = likelihood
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

    def _read_training(self, X: Any, y: Any = None, *, min_samples: int = 2) -> Table:
        self._check_parameters()
        table = super()._read_training(X, y, min_samples=min_samples)
        return with_declared_classes(self.design, table)

    def _columns_to_use(self, table: Table) -> NDArray | None:
        if self.blocks is None:
            return None
        design = design_columns(self.design, table)
        return np.union1d(covered(resolve_blocks(self.blocks, table)), design)

    def _fit(self, table: Table) -> None:
        self._learn_design(table)
        parts = self._learn_blocks(table)
        features = np.concatenate([part.columns for part in parts])
        values, scale, order = standardize(table, features, self.moments_)
        self.scale_ = np.ones(table.shape[1])
        self.scale_[features] = scale
        self.noise_variance_ = np.zeros(table.shape[1])
        self.noise_variance_[features] = self.moments_.std[features] ** 2
        design = self._design_terms(table)[order]
        design_scale = design.std(axis=0)
        widths = [len(part.columns) for part in parts]
        data = Data.from_values(values, design / design_scale, widths)
        is_linked = [part.likelihood != "gaussian" for part in parts]
        data = replace(data, linked=tuple(np.flatnonzero(is_linked).tolist()))

        limit = self._component_limit(data)
        fit, data, features = self._search(data.condensed(), table, features, limit)
        linked = self._linked_blocks(data, parts, table, features, order)
        sampler = self._sample if self.solver == "gibbs" else None
        names = [part.block for part in parts]
        solution = finish(data, fit, linked, limit, sampler, names)
        n_found = solution.fit.n_factors - data.n_known
        if not is_auto(self.n_components) and n_found < limit:
            solution = solution._replace(fit=pad(data, solution.fit, limit - n_found))
            rank = solution.fit.n_factors - data.n_known
            resolve_n_components(self.n_components, rank, table.shape)
            warn_of_padding(n_found, limit)
        if solution.chains:
            self._summarize_chains(solution.chains)
        self._store(data, solution, table, features, design_scale)

    def _learn_design(self, table: Table) -> None:
        columns = design_columns(self.design, table)
        # Those of a block named as covariates are known already.
        named = [summary.column for summary in self._covariates_]
        self._learn_covariates(table, sorted({*named, *columns.tolist()}))
        self._design_columns_ = columns
        self._design_encoding_ = CovariateEncoding.learn(table.named().take(columns))

    def _learn_blocks(self, table: Table) -> list[Part]:
        """Name the blocks and their likelihoods; return the parts to fit."""
        self.blocks_ = feature_blocks(self.blocks, table, self._design_columns_)
        varies = self.moments_.std > 0
        if self.blocks_ and table.levels:
            text = np.intersect1d(covered(self.blocks_), list(table.levels))
            features = table.named().take(text)
            features.require_numeric("SparseFactorModel, outside design=,")
        if not any(varies[columns].any() for columns in self.blocks_.values()):
            raise ValueError("Every feature is constant: there is nothing to factor.")
        self.likelihoods_, parts = choose_likelihoods(
            self.likelihood, table, self.blocks_, varies
        )
        return parts

    def _linked_blocks(
        self,
        data: Data,
        parts: list[Part],
        table: Table,
        features: NDArray,
        order: NDArray,
    ) -> list[LinkedBlock]:
        """Wrap the blocks that are not Gaussian, whose values are never clipped."""
        linked = []
        for number in data.linked:
            columns = features[data.blocks[number]]
            if len(columns):
                name = parts[number].likelihood
                values = linked_values(table, name, columns)[order].T
                linked.append(
                    LinkedBlock.from_values(number, LIKELIHOODS[name], values)
                )
                self.scale_[columns] = self.moments_.std[columns]
        return linked

    def _component_limit(self, data: Data) -> int:
        rank = max(min(data.n_free - data.n_known, data.n_features), 0)
        if is_auto(self.n_components):
            return min(self.max_components, rank)
        return resolve_n_components(self.n_components, rank, data.values.T.shape)

    def _search(
        self, data: Data, table: Table, features: NDArray, limit: int
    ) -> tuple[Fit, Data, NDArray]:
        """Find the factors; also return the data and the columns that they model."""
        auto = is_auto(self.n_components)
        rng = make_rng(self.random_state)
        # The closing sweeps may drop a factor, such as the burden of mutations.
        room = limit + _SPARE_FACTORS if data.linked and not auto else limit
        search = Search(room, self.tol, rng, self.verbose, persistent=not auto)
        if self.seed_features is None:
            fit = search.run(data)
        else:
            seeds = gene_columns(
                self.seed_features, table, "seed_features", minimum=MIN_MEMBERS
            )
            seeds = np.flatnonzero(np.isin(features, seeds))
            if len(seeds) < MIN_MEMBERS:
                raise ValueError(
                    f"Only {len(seeds)} of seed_features vary and are in the modelled "
                    f"blocks; a factor needs {MIN_MEMBERS}. Give more seeds."
                )
            fit, recruited = search.evolve(data, seeds, self.max_features)
            data = data.take(recruited)
            features = features[recruited]
        fit = search.settle(data, fit, self.max_iter)
        self.n_iter_ = search.n_sweeps
        if not search.converged:
            warn(
                f"SparseFactorModel did not converge in {self.max_iter} sweeps. Raise "
                "max_iter or tol.",
                ConvergenceWarning,
            )
        at_limit = search.reached_limit or fit.n_factors - data.n_known == limit
        if auto and limit == self.max_components and at_limit:
            warn(
                f"The search reached max_components={limit}, so the data may hold more "
                "small factors. Raise max_components to look for them."
            )
        return fit.expanded(data), data.source or data, features

    def _sample(
        self, data: Data, fit: Fit, linked: list[LinkedBlock]
    ) -> list[ChainSummary]:
        return run_chains(
            data,
            fit,
            linked,
            seeds=draw_seeds(self.random_state, self.n_chains),
            n_jobs=self.n_jobs,
            n_draws=self.n_draws,
            dirichlet=self.score_prior == "dirichlet",
            verbose=self.verbose,
        )

    def _summarize_chains(self, chains: list[ChainSummary]) -> None:
        if self.score_prior == "dirichlet":
            self.n_clusters_ = float(np.mean([chain.n_clusters for chain in chains]))
        traces = np.array([chain.traces for chain in chains])
        names = [f"{self._prefix}{number}" for number in range(traces.shape[2] - 1)]
        self.diagnostics_ = pd.DataFrame(
            np.column_stack(diagnose(traces)),
            ["log_likelihood", *names],
            ["r_hat", "effective_draws"],
        )
        worst = self.diagnostics_["r_hat"].max()
        if worst > _MAX_R_HAT:
            warn(
                f"The chains have not converged: R-hat reaches {worst:.2f} (see "
                "diagnostics_). Raise n_draws.",
                ConvergenceWarning,
            )

    def _store(
        self,
        data: Data,
        solution: Solution,
        table: Table,
        features: NDArray,
        design_scale: NDArray,
    ) -> None:
        def widened(values: NDArray) -> NDArray:
            full = np.zeros((*values.shape[:-1], table.shape[1]))
            full[..., features] = values
            return full

        fit = solution.fit
        known = slice(data.n_known)
        latent = slice(data.n_known, None)
        scale = self.scale_[features]
        mean = fit.loadings.mean[latent]
        variance = fit.loadings.variance[latent]
        if self.solver == "variational":
            variance = calibrated_variance(data, fit)
        self.n_components_ = len(mean)
        self.major_ = np.arange(len(mean)) < solution.n_major
        self.lower_bound_ = solution.bound
        self._link_intercept_ = widened(solution.link_intercept)
        self._link_gain_ = widened(solution.link_gain)
        self.modelled_ = widened(np.ones(len(features))) > 0
        self.components_ = widened(mean * scale)
        self.components_std_ = widened(np.sqrt(variance.clip(0)) * scale)
        self.inclusion_probability_ = widened(fit.loadings.inclusion[latent])
        self.noise_variance_[features] = fit.noise * scale**2
        self.factor_covariance_ = np.linalg.inv(fit.prior.precision)
        self.design_effects_ = pd.DataFrame(
            widened(fit.loadings.mean[known] * scale / design_scale[:, None]),
            self._design_encoding_.names,
            pd.Index(table.names, dtype=object),
        )
        scores = fit.scores[:, latent]
        covariance = fit.score_covariance[latent, latent]
        root = np.linalg.cholesky(scores.T @ scores / len(scores) + covariance)
        added = np.square(root.T @ mean).sum(axis=1)
        self.explained_variance_ratio_ = added / len(features)

        adjusted = self._adjusted(table)
        factor = self.modelled_ * reciprocal(np.sqrt(self.noise_variance_))
        self._learn_scorers(
            Standardized(adjusted.values, self.mean_, factor, None, adjusted.complete),
            table,
            (self.components_ * factor).T @ covariance,
        )

    def _check_parameters(self) -> None:
        check_option(self.solver, "solver", ("variational", "gibbs"))
        check_option(self.score_prior, "score_prior", ("gaussian", "dirichlet"))
        if self.score_prior == "dirichlet" and self.solver != "gibbs":
            raise ValueError("score_prior='dirichlet' needs solver='gibbs'.")
        for name in ("max_components", "max_features", "n_chains", "max_iter"):
            check_count(getattr(self, name), name)
        check_count(self.n_draws, "n_draws", 8)
        check_number(self.tol, "tol")
