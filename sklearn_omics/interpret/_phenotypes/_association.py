"""Rank tests of every component against every clinical column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from sklearn_omics._core.components import component_scores
from sklearn_omics._core.correlation import rank_rows
from sklearn_omics._core.linalg import chunks, reciprocal
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.patients import mean_by_patient, patient_codes
from sklearn_omics._core.stats import permutation_p_values
from sklearn_omics.interpret._phenotypes._columns import (
    Phenotype,
    centred_within,
    read_phenotypes,
)

_COLUMNS = [
    "component",
    "phenotype",
    "kind",
    "n_classes",
    "paired",
    "n_samples",
    "effect",
    "highest",
    "statistic",
    "p_value",
    "p_adjusted",
]


def phenotype_association(
    components: Any,
    phenotypes: Any,
    *,
    X: Any = None,
    survival: Mapping[str, tuple[str, str]] | None = None,
    groups: Any = None,
    n_permutations: int = 9999,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Test every component against every column of a clinical table.

    The tests use ranks: Mann-Whitney for two classes, Kruskal-Wallis for more,
    Spearman for numbers and log-rank scores for survival. They assume that the
    components were found without these phenotypes.

    Rows that share an id, or the patient's part of a barcode, are one patient's. A
    column that varies within ten patients, or half of them, is tested within those.
    Any other is tested on the mean scores of the patients in whom it is constant.

    Parameters
    ----------
    components : estimator or DataFrame of shape (n_samples, n_components)
        A fitted decomposition or Pipeline, with `X`; or scores.
    phenotypes : DataFrame or Series
        Matched by sample id. Each column uses the samples that it has. Text and
        categorical columns are classes, as are numbers with two values.
    X : DataFrame of shape (n_samples, n_features), default=None
        The samples that a model is to score.
    survival : mapping of str to pair of str, default=None
        Endpoints, each with its time and status column, as in
        ``{"os": ("os_days", "os_event")}``.
    groups : Series or array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not show it.
    n_permutations : int, default=9999
        Number of permutations.
    random_state : int, RandomState or Generator, default=0
        Seeds them.

    Returns
    -------
    DataFrame
        One row a ``component`` and ``phenotype``, the most significant first: the
        ``kind`` of column and its ``n_classes``, whether the test is ``paired``, its
        ``n_samples``, the ``effect``, the class with the ``highest`` scores, a
        chi-squared ``statistic`` and its ``p_value``. That comes from the permutations
        for paired tests and for scores that are mostly tied. ``p_adjusted`` controls
        the chance of any false finding in the whole table. The effect is a rank
        correlation: with the second of two classes, with the number or with the hazard.
        For more classes it is the correlation ratio, which has no sign.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import phenotype_association
    >>> scores = make_multiomics(random_state=0).factors
    >>> subtype = (scores[1] > 0).map({True: "basal", False: "luminal"})
    >>> best = phenotype_association(scores, subtype.rename("subtype")).iloc[0]
    >>> int(best["component"]), best["highest"], float(best["p_adjusted"])
    (1, 'basal', 0.0001)
    """
    check_count(n_permutations, "n_permutations")
    scores = component_scores(components, X, phenotypes)
    patient = patient_codes(scores, groups)
    columns = read_phenotypes(phenotypes, scores, survival or {}, patient)
    if not scores.size:
        return pd.DataFrame(columns=_COLUMNS)
    sample_ranks = rank_rows(scores.to_numpy().T).T
    patient_ranks = rank_rows(mean_by_patient(scores.to_numpy(), patient).T).T

    # All tests share their shuffles, so that the adjustment sees their correlation.
    keys = make_rng(random_state).random((n_permutations, len(scores)))
    patient_shuffles = keys[:, : len(patient_ranks)].argsort(axis=1)
    tables = []
    largest = np.full(n_permutations, -np.inf)
    for by_sample in columns:
        column = by_sample.by_patient(patient)
        observed = ~np.isnan(column.values)
        if len(np.unique(column.values[observed])) < 2:
            continue
        if column.paired:
            strata = patient[observed]
            column = replace(column, values=column.values[observed])
            shuffles = _shuffles_within(strata, keys[:, observed])
            table, null = _test(column, sample_ranks[observed], strata, shuffles)
        else:
            strata = np.zeros(len(patient_ranks))
            table, null = _test(column, patient_ranks, strata, patient_shuffles)
        tables.append(pd.DataFrame({"component": scores.columns, **table}))
        np.maximum(largest, null, out=largest)
    if not tables:
        return pd.DataFrame(columns=_COLUMNS)

    table = pd.concat(tables)
    adjusted = permutation_p_values(table["z"].to_numpy() - 1e-9, largest[:, None])
    table["p_adjusted"] = np.maximum(adjusted, table["p_value"].to_numpy())
    table = table.sort_values(["p_value", "z"], ascending=[True, False])
    return table[_COLUMNS].reset_index(drop=True)


def _shuffles_within(strata: NDArray, keys: NDArray) -> NDArray:
    """Turn random numbers between 0 and 1 into permutations within the strata."""
    by_stratum = np.argsort(strata + keys, axis=1)
    return by_stratum[:, strata.argsort(kind="stable").argsort()]


def _test(
    column: Phenotype, ranks: NDArray, strata: NDArray, shuffles: NDArray
) -> tuple[dict[str, Any], NDArray]:
    """Return one phenotype's tests, and each permutation's largest z-score.

    Every statistic is n R^2, where R^2 is the share of a component's ranks that the
    phenotype's contrasts explain, and n counts the samples less the strata.
    """
    observed = ~np.isnan(column.values)
    # Ranks without many ties have light tails, which keeps the chi-squared curve safe
    # even for a rare class. With many, the two rare sets can coincide by chance.
    n_distinct = np.array([len(np.unique(each)) for each in ranks[observed].T])
    by_permutation = column.paired | (2 * n_distinct < observed.sum())
    ranks = centred_within(ranks, strata)
    contrasts = column.contrasts(strata)
    basis = np.vstack([observed, contrasts.T])
    n_free = observed.sum() - len(np.unique(strata))
    freedom = contrasts.shape[1]

    correlations = _correlations(basis[:, None], ranks)[:, 0]
    share = np.square(correlations).sum(axis=0)
    n_reached = np.zeros(len(share))
    largest = np.empty(len(shuffles))
    for chunk in chunks(len(shuffles), basis.size):
        shuffled = basis.take(shuffles[chunk], axis=1)
        null = np.square(_correlations(shuffled, ranks)).sum(axis=0)
        n_reached += (null >= share - 1e-12).sum(axis=0)
        largest[chunk] = null.max(axis=1)

    highest = None
    n_classes = 0
    if column.levels is not None:
        codes = np.unique(column.values[observed])
        means = [ranks[column.values == code].mean(axis=0) for code in codes]
        highest = [column.levels[int(code)] for code in codes[np.argmax(means, axis=0)]]
        n_classes = len(codes)
    statistic = n_free * share
    counted = (1 + n_reached) / (1 + len(shuffles))
    table = {
        "phenotype": column.name,
        "kind": column.kind,
        "n_classes": n_classes,
        "paired": column.paired,
        "n_samples": int(observed.sum()),
        "effect": correlations[0] if freedom == 1 else np.sqrt(share),
        "highest": highest,
        "statistic": statistic,
        "p_value": np.where(by_permutation, counted, chdtrc(freedom, statistic)),
        "z": _z_scores(statistic, freedom),
    }
    return table, _z_scores(n_free * largest, freedom)


def _correlations(bases: NDArray, ranks: NDArray) -> NDArray:
    """Correlate ranks with contrasts: contrasts x permutations x components.

    The first of the bases marks the observed samples, and the others are its
    orthonormal contrasts.
    """
    products = bases @ ranks
    observed = bases[0]
    if observed[0].all():
        observed = observed[:1]  # Every permutation has the same sum of squares.
    spread = observed @ np.square(ranks) - products[0] ** 2 / observed[0].sum()
    spread[spread < 1e-6] = 0
    return products[1:] * reciprocal(np.sqrt(spread))


def _z_scores(chi_squared: NDArray, freedom: int) -> NDArray:
    """Put tests of any degrees of freedom on one scale (Wilson and Hilferty)."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_squared / freedom) - 1 + variance) / variance**0.5
