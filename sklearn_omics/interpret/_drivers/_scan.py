"""Every component against every copy-number probe."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.components import component_scores
from sklearn_omics._core.correlation import MIN_SAMPLES, correlate, rank_rows
from sklearn_omics._core.genome import Loci, check_positions
from sklearn_omics._core.ids import index_by_shared_ids, rows_for
from sklearn_omics._core.linalg import chunks
from sklearn_omics._core.messages import check_number, check_option, preview, warn
from sklearn_omics._core.models import is_model
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.patients import has_repeats, mean_by_patient, patient_codes
from sklearn_omics._core.stats import row_medians
from sklearn_omics._core.table import as_pandas, as_table
from sklearn_omics.interpret._drivers._calls import CALLS, LINKED, NONE, call_probes
from sklearn_omics.interpret._drivers._locality import BANDWIDTH, LocatedGenes
from sklearn_omics.interpret._drivers._p_values import (
    correlation_p_value,
    critical_correlation,
)

# Even ERBB2's expression follows its own copy number less closely than this.
_UNREACHABLE = 0.9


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
    at 0.01) and a significant probe lies near it. It is *trans* when few of its genes
    lie near any significant probe: a tenth at most, or as many as chance would put
    there. Otherwise it is *undetermined*, as when too many of its genes have no
    position for that to be known with 95% confidence.

    A patient's several samples are averaged. The p-values assume that the components
    were found without this copy number.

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
        Pearson's correlation is the paper's. Its p-values need Gaussian scores.
    alpha : float, default=0.01
        Each component's error rate over all probes, by Bonferroni.
    cis_distance : float, default=20e6
        How far from the peak a cis probe may lie, in the unit of `positions`.
    per : {"component", "probe"}, default="component"
        Report all probes, or each component's best: a cis one if there is any, and
        otherwise an undetermined one before a trans one.
    random_state : int, RandomState or Generator, default=0
        Seeds the random gene sets.

    Returns
    -------
    DataFrame
        ``component``, ``probe``, ``chromosome``, ``position``, ``n_samples``,
        ``correlation``, ``p_value``, ``p_adjusted``, the ``critical_correlation`` that
        significance needs, ``call`` (``"none"`` when not significant) and the
        component's ``n_hits``. With `replication`, also ``replication_correlation``,
        ``replication_p_value`` and ``recurs``: of the same sign, and significant at
        `alpha` over the hits tested.

    Warns
    -----
    UserWarning
        If patients are so few that only a correlation above 0.9 could be significant.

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
    is_pair = isinstance(replication, tuple | list) and len(replication) == 2
    if replication is not None and not is_pair:
        raise ValueError("replication must be a pair: (scores or X, copy_number).")

    scores = component_scores(components, X, copy_number)
    scan = Scan.of(scores, copy_number, positions, method)
    critical = scan.critical(alpha / scan.n_tests)
    _warn_if_powerless(scan, critical)
    strength = np.nan_to_num(np.abs(scan.correlation) / critical)
    significant = strength >= 1

    if genes is None and is_model(components):
        genes = components
    if genes is None:
        calls = np.where(significant, LINKED, NONE)
    else:
        gene_positions = positions if gene_positions is None else gene_positions
        located = LocatedGenes(
            genes, gene_positions, BANDWIDTH, block=block, n_top=n_top
        )
        rng = make_rng(random_state)
        calls = call_probes(
            significant, scan.components, scan.probes, located, cis_distance, rng
        )

    if per == "probe":
        rows, probes = np.indices(strength.shape).reshape(2, -1)
    else:
        preferred = calls == calls.max(axis=1, keepdims=True)
        probes = np.where(preferred, strength, -1).argmax(axis=1)
        rows = np.arange(len(probes))
    table = scan.tabulate(rows, probes)
    table["critical_correlation"] = critical[probes]
    table["call"] = CALLS[calls[rows, probes]]
    table["n_hits"] = significant.sum(axis=1)[rows]
    if replication is None:
        return table
    second_scores = _replication_scores(components, scan.components, *replication)
    second = Scan.of(second_scores, replication[1], positions, method)
    return _replicate(table, rows, second, alpha, cis_distance)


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
        """Correlate the scores with the located probes, over the patients in both."""
        table = as_table(rows_for(copy_number, scores, "copy_number"))
        table.require_numeric("A scan")
        loci = Loci.find(positions, table.names)
        shared = np.flatnonzero(~np.isnan(table.values).all(axis=1))
        patient = patient_codes(scores.iloc[shared])
        n_patients = len(np.unique(patient))
        if n_patients < MIN_SAMPLES:
            raise ValueError(
                f"A scan needs {MIN_SAMPLES} patients with both scores and copy "
                f"number; got {n_patients}."
            )

        def by_patient(values: NDArray) -> NDArray:
            """Turn samples by variables into variables by patients, ranked or not."""
            if has_repeats(patient):
                values = mean_by_patient(values, patient)
            return rank_rows(values.T) if method == "spearman" else values.T

        patient_scores = by_patient(scores.to_numpy()[shared])
        tied = scores.columns[_mostly_tied(patient_scores)]
        correlation = np.empty((len(patient_scores), len(loci.features)))
        counts = np.empty(len(loci.features), dtype=int)
        for chunk in chunks(len(counts), len(shared)):
            probes = by_patient(table.values[np.ix_(shared, loci.features[chunk])])
            if len(tied) and _mostly_tied(probes).any():
                raise ValueError(
                    f"Most patients have one and the same score on {preview(tied)}, "
                    "and the same copy number too. A correlation then has no reliable "
                    "p-value. Scan log ratios in place of calls, or test the calls "
                    "with phenotype_association, which permutes."
                )
            correlation[:, chunk], counts[chunk] = correlate(patient_scores, probes)
        located = loci.to_frame(table.names).assign(n_samples=counts)
        return cls(scores.columns, located, correlation, method)

    @property
    def n_tests(self) -> int:
        """Count the probes that vary in enough samples."""
        tested = ~np.isnan(self.correlation).all(axis=0)
        return max(int(tested.sum()), 1)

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


def _mostly_tied(rows: NDArray) -> NDArray:
    """Mark the rows that vary, yet have one value in over half of the patients."""
    n_observed = np.count_nonzero(~np.isnan(rows), axis=1)
    n_at_median = np.count_nonzero(rows == row_medians(rows)[:, None], axis=1)
    return (2 * n_at_median > n_observed) & (n_at_median < n_observed)


def _warn_if_powerless(scan: Scan, critical: NDArray) -> None:
    least = critical.min()
    if least <= _UNREACHABLE:
        return
    reason = "not even a perfect correlation would be"
    if least < 1:
        reason = f"that needs a correlation of {least:.2f}"
    warn(
        f"With {scan.probes['n_samples'].max()} patients and {scan.n_tests:,} probes, "
        f"{'nothing' if least >= 1 else 'next to nothing'} could have been "
        f"significant: {reason}. So the call 'none' is no evidence against a driver. "
        "Scan a few candidate regions, or more patients."
    )


def _replication_scores(
    components: Any, names: pd.Index, given: Any, copy_number: Any
) -> pd.DataFrame:
    """Return the second cohort's scores, which it either holds or gets from a model."""
    frame = as_pandas(given)
    if isinstance(frame, pd.DataFrame) and names.isin(frame.columns).all():
        frame = index_by_shared_ids(
            frame, pd.DataFrame(as_pandas(copy_number)), "scores"
        )
        return component_scores(frame[names], None)
    if not is_model(components):
        raise ValueError("The replication cohort's scores need the same columns.")
    return component_scores(components, given, copy_number)


def _replicate(
    table: pd.DataFrame, rows: NDArray, second: Scan, alpha: float, distance: float
) -> pd.DataFrame:
    """Test each hit at one probe of the second cohort, chosen without its data."""
    second_names = bare_names(second.probes.index.to_numpy())
    places = pd.Series(range(len(second_names)), second_names)
    places = places[~places.index.duplicated()]
    twins = places.reindex(bare_names(table["probe"].to_numpy(object))).fillna(-1)
    twins = twins.to_numpy(int, copy=True)
    hits = (table["call"] != "none").to_numpy()
    for row in np.flatnonzero(hits & (twins < 0)):
        same_chromosome = second.probes["chromosome"] == table.at[row, "chromosome"]
        gaps = (second.probes["position"] - table.at[row, "position"]).abs()
        gaps = np.where(same_chromosome, gaps, np.inf)
        if gaps.min() <= distance:
            twins[row] = gaps.argmin()

    tested = np.flatnonzero(hits & (twins >= 0))
    again = second.tabulate(rows[tested], twins[tested]).set_axis(tested)
    table["replication_correlation"] = again["correlation"]
    table["replication_p_value"] = again["p_value"]
    same_sign = table["replication_correlation"] * table["correlation"] > 0
    significant = table["replication_p_value"] * len(tested) <= alpha
    return table.assign(recurs=same_sign & significant)
