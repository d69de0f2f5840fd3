"""Every component against every copy-number probe."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.components import component_scores
from sklearn_omics._core.genome import Loci, check_positions
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.linalg import chunks
from sklearn_omics._core.messages import check_number, check_option
from sklearn_omics._core.models import is_model
from sklearn_omics._core.table import as_table
from sklearn_omics.interpret._drivers._correlation import (
    MIN_SAMPLES,
    correlate,
    correlation_p_value,
    critical_correlation,
    rank_rows,
)
from sklearn_omics.interpret._drivers._locality import local_enrichment

_LOCALISED = 0.01


class Scan(NamedTuple):
    """The correlations of one cohort."""

    components: pd.Index
    probes: pd.DataFrame  # chromosome, position and n_samples, in genome order
    correlation: NDArray  # components x probes
    method: str

    @classmethod
    def of(
        cls, scores: pd.DataFrame, copy_number: Any, positions: Any, method: str
    ) -> Scan:
        """Correlate the scores with the located probes, on the samples in both."""
        table = as_table(rows_for(copy_number, scores, "copy_number"))
        table.require_numeric("A scan")
        loci = Loci.in_given_order(table.shape[1])
        if positions is not None:
            loci = Loci.find(positions, table.names)
        shared = np.flatnonzero(~np.isnan(table.values).all(axis=1))
        if len(shared) < MIN_SAMPLES:
            raise ValueError(
                f"A scan needs {MIN_SAMPLES} samples with both scores and copy number; "
                f"got {len(shared)}."
            )
        prepare = rank_rows if method == "spearman" else np.asarray
        ranked = prepare(scores.to_numpy()[shared].T)
        correlation = np.empty((len(ranked), len(loci.features)))
        counts = np.empty(len(loci.features), dtype=int)
        for part in chunks(len(counts), len(shared)):
            probes = prepare(table.values[np.ix_(shared, loci.features[part])].T)
            correlation[:, part], counts[part] = correlate(ranked, probes)
        located = loci.to_frame(table.names).assign(n_samples=counts)
        return cls(scores.columns, located, correlation, method)

    @property
    def n_tests(self) -> int:
        """Count the probes that vary in enough samples."""
        return max(int((~np.isnan(self.correlation)).any(axis=0).sum()), 1)

    def critical(self, level: float) -> NDArray:
        """Return the absolute correlation that each probe needs for a p-value."""
        counts, inverse = np.unique(self.probes["n_samples"], return_inverse=True)
        return critical_correlation(level, counts, self.method)[inverse]

    def tabulate(self, rows: NDArray, probes: NDArray) -> pd.DataFrame:
        """Describe some pairs of a component and a probe."""
        table = self.probes.iloc[probes].reset_index(names="probe")
        table.insert(0, "component", self.components[rows])
        table["correlation"] = self.correlation[rows, probes]
        table["p_value"] = correlation_p_value(
            table["correlation"], table["n_samples"], self.method
        )
        return table.assign(p_adjusted=(table["p_value"] * self.n_tests).clip(upper=1))


def copy_number_scan(
    components: Any,
    copy_number: Any,
    positions: pd.DataFrame,
    *,
    X: Any = None,
    genes: Any = None,
    gene_positions: pd.DataFrame | None = None,
    block: Any = None,
    n_top: int | None = None,
    replication: tuple[Any, Any] | None = None,
    method: str = "spearman",
    alpha: float = 0.01,
    cis_distance: float = 20e6,
    per: str = "component",
    random_state: Any = 0,
) -> pd.DataFrame:
    """Correlate every component with every copy-number probe, and call cis and trans.

    A component is *cis* when its genes crowd into one region (:func:`local_enrichment`
    at 0.01) and a significant probe lies near it, and *trans* when it is significant
    only otherwise.

    Parameters
    ----------
    components : estimator or DataFrame of shape (n_samples, n_components)
        A fitted decomposition or Pipeline, with `X`; or scores.
    copy_number : DataFrame of shape (n_samples, n_probes)
        Matched to the scores by sample id. Each probe uses the samples that it has.
    positions : DataFrame
        By probe: ``chromosome``, and ``position`` or ``start`` and ``end``.
    X : DataFrame of shape (n_samples, n_features), default=None
        The samples that a model is to score.
    genes : estimator, DataFrame or mapping, default=None
        With scores, where their genes come from: the model, weights or named lists.
        Without it a significant component is called ``"linked"``.
    gene_positions : DataFrame, default=None
        The genes' positions, on the same genome build, if `positions` lacks them.
    block : str, default=None
        Locate the components by this block's features only.
    n_top : int, default=None
        Take this many genes of each component, as in :func:`local_enrichment`.
    replication : pair of DataFrames, default=None
        A second cohort's scores (or its `X`) and copy number. Each hit is tested
        there at the same probe, or the nearest within `cis_distance`.
    method : {"spearman", "pearson"}, default="spearman"
        Pearson's correlation is the paper's; outliers make it liberal.
    alpha : float, default=0.01
        Each component's error rate over all probes, by Bonferroni.
    cis_distance : float, default=20e6
        How far from the peak a cis probe may lie, in the unit of `positions`.
    per : {"component", "probe"}, default="component"
        Report each component's best probe (a cis one if there is any), or all probes.
    random_state : int, RandomState or Generator, default=0
        Seeds the random gene sets.

    Returns
    -------
    DataFrame
        ``component``, ``probe``, ``chromosome``, ``position``, ``n_samples``,
        ``correlation``, ``p_value``, ``p_adjusted``, ``call`` (``"none"`` when not
        significant) and the component's ``n_hits``. With `replication`, also
        ``replication_correlation``, ``replication_p_value`` and ``recurs``: of the
        same sign, and significant at `alpha` over the hits tested.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.interpret import copy_number_scan
    >>> data = make_amplicons(60, noise=0.1, random_state=0)
    >>> score = data.expression[data.genes[:25]].mean(axis=1).to_frame("amplicon")
    >>> hits = copy_number_scan(
    ...     score, data.copy_number, data.positions, genes={"amplicon": data.genes[:25]}
    ... )
    >>> hits["call"].tolist()
    ['cis']
    """
    check_option(method, "method", ("spearman", "pearson"))
    check_option(per, "per", ("component", "probe"))
    check_number(alpha, "alpha", 0, 1, closed=False)
    check_number(cis_distance, "cis_distance")
    check_positions(positions)
    if replication is not None and not (
        isinstance(replication, tuple | list) and len(replication) == 2
    ):
        raise ValueError("replication must be a pair: (scores or X, copy_number).")
    scan = Scan.of(component_scores(components, X), copy_number, positions, method)
    critical = scan.critical(alpha / scan.n_tests)
    strength = np.nan_to_num(np.abs(scan.correlation) / critical)
    significant, cis = strength >= 1, np.zeros(strength.shape, dtype=bool)
    genes = components if genes is None and is_model(components) else genes
    if genes is not None:
        peaks = local_enrichment(
            genes,
            positions if gene_positions is None else gene_positions,
            block=block,
            n_top=n_top,
            random_state=random_state,
        )
        cis = significant & _near_peaks(scan, peaks, cis_distance)

    if per == "probe":
        rows, probes = np.indices(strength.shape).reshape(2, -1)
    else:
        rows, probes = np.arange(len(cis)), (strength + 1e3 * cis).argmax(axis=1)
    table = scan.tabulate(rows, probes)
    elsewhere = "linked" if genes is None else "trans"
    kinds = [cis[rows, probes], significant[rows, probes]]
    table["call"] = np.select(kinds, ["cis", elsewhere], "none")
    table["n_hits"] = significant.sum(axis=1)[rows]
    if replication is None:
        return table
    scores, second_copy_number = replication
    if not scan.components.isin(getattr(scores, "columns", ())).all():
        if not is_model(components):
            raise ValueError("The replication cohort's scores need the same columns.")
        scores = component_scores(components, scores)
    scores = component_scores(scores[scan.components], None)
    second = Scan.of(scores, second_copy_number, positions, method)
    return _replicate(table, rows, second, alpha, cis_distance)


def _near_peaks(scan: Scan, peaks: pd.DataFrame, distance: float) -> NDArray:
    if not scan.components.isin(peaks["component"]).all():
        raise ValueError(
            f"genes= must name the scores' columns, such as '{scan.components[0]}'."
        )
    peaks = peaks.set_index("component").loc[scan.components]
    peak_codes = scan.probes["chromosome"].cat.categories.get_indexer(
        peaks["chromosome"]
    )
    near = peak_codes[:, None] == scan.probes["chromosome"].cat.codes.to_numpy()
    gaps = peaks[["position"]].to_numpy(float) - scan.probes["position"].to_numpy()
    localised = peaks[["p_value"]].to_numpy(float) <= _LOCALISED
    return near & localised & (np.abs(gaps) <= distance)


def _replicate(
    table: pd.DataFrame, rows: NDArray, second: Scan, alpha: float, distance: float
) -> pd.DataFrame:
    """Test each hit at one probe of the second cohort, chosen without its data."""
    names = pd.Series(
        range(len(second.probes)), bare_names(second.probes.index.to_numpy())
    )
    names = names[~names.index.duplicated()]
    twins = names.reindex(bare_names(table["probe"].to_numpy(object))).fillna(-1)
    twins = twins.to_numpy(int, copy=True)
    hits = (table["call"] != "none").to_numpy()
    for row in np.flatnonzero(hits & (twins < 0)):
        gaps = (second.probes["position"] - table.at[row, "position"]).abs().to_numpy()
        same = (second.probes["chromosome"] == table.at[row, "chromosome"]).to_numpy()
        if (gaps := np.where(same, gaps, np.inf)).min() <= distance:
            twins[row] = gaps.argmin()
    tested = np.flatnonzero(hits & (twins >= 0))
    again = second.tabulate(rows[tested], twins[tested]).set_axis(tested)
    table["replication_correlation"] = again["correlation"]
    table["replication_p_value"] = again["p_value"]
    agrees = table["replication_correlation"] * table["correlation"] > 0
    return table.assign(
        recurs=agrees & (table["replication_p_value"] * len(tested) <= alpha)
    )
