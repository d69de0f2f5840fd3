"""Components against a clinical table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from sklearn_omics._core.components import component_scores
from sklearn_omics._core.folds import as_group_codes
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.linalg import chunks, reciprocal
from sklearn_omics._core.messages import check_count, preview, suggest, warn
from sklearn_omics._core.outcome import as_events, as_times
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.stats import permutation_p_values
from sklearn_omics._core.table import as_table
from sklearn_omics.interpret._drivers._correlation import rank_rows

_COLUMNS = [
    "component",
    "phenotype",
    "kind",
    "paired",
    "n_samples",
    "effect",
    "highest",
    "statistic",
    "p_value",
    "p_adjusted",
]


_MIN_PAIRS = 10


@dataclass(frozen=True)
class _Phenotype:
    """Every test asks how much of a component's ranks a few columns explain."""

    name: Any
    kind: str
    values: NDArray  # class codes, ranks or log-rank scores; NaN where missing
    levels: list | None = None

    def contrasts(self, strata: NDArray) -> NDArray:
        """Return orthonormal columns, centred within strata and zero where missing."""
        observed = ~np.isnan(self.values)
        terms = self.values[observed, None]
        if self.kind == "classes":
            terms = (terms == np.unique(terms)[1:]).astype(np.float64)
        left, lengths, right = np.linalg.svd(
            _centred(terms, strata[observed]), full_matrices=False
        )
        rank = np.count_nonzero(lengths > 1e-9 * lengths[0])
        contrasts = np.zeros((len(observed), rank))
        contrasts[observed] = left[:, :rank] * np.where(right[:rank, 0] < 0, -1, 1)
        return contrasts

    def by_patient(self, patient: NDArray) -> tuple[_Phenotype, bool]:
        """Return the samples to compare within patients, or else the patients."""
        values = pd.Series(self.values).groupby(patient)
        n_distinct = values.nunique().to_numpy()
        varies = n_distinct > 1
        if (
            varies.sum() >= min(_MIN_PAIRS, np.count_nonzero(n_distinct) / 2)
            and varies.any()
        ):
            return replace(
                self, values=np.where(varies[patient], self.values, np.nan)
            ), True
        return replace(self, values=np.where(varies, np.nan, values.first())), False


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
        The patient of each sample. A column that varies within ten patients, or half
        of them, is tested within those. Any other is tested on the mean scores of the
        patients in whom it is constant.
    n_permutations : int, default=9999
        Number of permutations.
    random_state : int, RandomState or Generator, default=0
        Seeds them.

    Returns
    -------
    DataFrame
        One row a ``component`` and ``phenotype``, the most significant first: the
        ``kind`` of column, whether the test is ``paired``, its ``n_samples``, the
        ``effect``, the class with the ``highest`` scores, a chi-squared ``statistic``
        and its ``p_value`` (by permutation, within patients). ``p_adjusted`` controls
        the chance of any false finding in the whole table. The effect is a rank
        correlation: with the second of two classes, with the number or with the hazard;
        for more classes it is the correlation ratio, which has no sign.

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
    scores, rng = component_scores(components, X), make_rng(random_state)
    columns = _read(rows_for(phenotypes, scores, "phenotypes"), survival or {})
    if isinstance(groups, pd.Series):
        groups = rows_for(groups, scores, "groups").iloc[:, 0]
    patient = as_group_codes(groups, len(scores))
    ranks = {
        paired: rank_rows(values.to_numpy().T).T
        for paired, values in ((True, scores), (False, scores.groupby(patient).mean()))
    }
    # All tests share their shuffles, so that the adjustment sees their correlation.
    keys = rng.random((n_permutations, len(scores)))
    between = keys[:, : patient.max() + 1].argsort(axis=1)
    tables, largest = [], np.full(n_permutations, -np.inf)
    for column in columns if scores.size else []:
        column, paired = column.by_patient(patient)
        observed = ~np.isnan(column.values)
        if len(np.unique(column.values[observed])) < 2:
            continue
        own, strata, shuffles = ranks[paired], np.zeros(len(observed)), between
        if paired:
            own, strata = own[observed], patient[observed]
            column = replace(column, values=column.values[observed])
            order = np.argsort(strata + keys[:, observed], axis=1)
            shuffles = order[:, strata.argsort(kind="stable").argsort()]
        table, null = _test(column, _centred(own, strata), strata, shuffles, paired)
        tables.append(table.assign(component=scores.columns))
        np.maximum(largest, null, out=largest)
    if not tables:
        return pd.DataFrame(columns=_COLUMNS)
    table = pd.concat(tables)
    adjusted = permutation_p_values(table["z"].to_numpy() - 1e-9, largest[:, None])
    table["p_adjusted"] = np.maximum(adjusted, table["p_value"].to_numpy())
    return table.sort_values(
        ["p_value", "z"], ascending=[True, False], ignore_index=True
    )[_COLUMNS]


def _centred(values: NDArray, strata: NDArray) -> NDArray:
    return values - pd.DataFrame(values).groupby(strata).transform("mean").to_numpy()


def _explained(bases: NDArray, ranks: NDArray) -> NDArray:
    """Return correlations with each contrast: permutations x contrasts x components."""
    flat = bases.transpose(0, 2, 1).reshape(-1, len(ranks))
    products = (flat @ ranks).reshape(len(bases), bases.shape[2], -1)
    observed = bases[:, :, 0] if not bases[0, :, 0].all() else bases[:1, :, 0]
    spread = observed @ np.square(ranks) - products[:, 0] ** 2 / observed[0].sum()
    return products[:, 1:] * reciprocal(np.sqrt(spread * (spread > 1e-6)))[:, None]


def _test(
    column: _Phenotype, ranks: NDArray, strata: NDArray, shuffles: NDArray, paired: bool
) -> tuple[pd.DataFrame, NDArray]:
    """Return one phenotype's tests, and each permutation's largest z-score."""
    basis = np.column_stack([~np.isnan(column.values), column.contrasts(strata)])
    n_samples, freedom = int(basis[:, 0].sum()), basis.shape[1] - 1
    n_free = n_samples - len(np.unique(strata))

    def z_scores(share: NDArray) -> NDArray:
        """Put tests of any degrees of freedom on one scale (Wilson and Hilferty)."""
        variance = 2 / (9 * freedom)
        return (np.cbrt(n_free * share / freedom) - 1 + variance) / variance**0.5

    correlations = _explained(basis[None], ranks)[0]
    share = np.square(correlations).sum(axis=0)
    n_reached, largest = np.zeros(len(share)), np.empty(len(shuffles))
    for part in chunks(len(shuffles), basis.size):
        null = np.square(_explained(basis[shuffles[part]], ranks)).sum(axis=1)
        n_reached += (null >= share - 1e-12).sum(axis=0)
        largest[part] = null.max(axis=1)
    highest = None
    if column.levels is not None:
        means = pd.DataFrame(ranks).groupby(column.values).mean()
        highest = [column.levels[int(code)] for code in means.idxmax()]
    statistic = n_free * share
    p_value = (
        (1 + n_reached) / (1 + len(shuffles)) if paired else chdtrc(freedom, statistic)
    )
    table = {
        "phenotype": column.name,
        "kind": column.kind,
        "paired": paired,
        "n_samples": n_samples,
        "effect": correlations[0] if freedom == 1 else np.sqrt(share),
        "highest": highest,
        "statistic": statistic,
        "p_value": p_value,
        "z": z_scores(share),
    }
    return pd.DataFrame(table), z_scores(largest)


def _read(
    frame: pd.DataFrame, survival: Mapping[str, tuple[str, str]]
) -> list[_Phenotype]:
    if not isinstance(survival, Mapping) or any(
        np.shape(pair) != (2,) for pair in survival.values()
    ):
        raise ValueError(
            "survival must map each endpoint to its time and status columns, as in "
            "{'os': ('os_days', 'os_event')}."
        )
    used = [column for pair in survival.values() for column in pair]
    for name in used:
        if name not in frame:
            raise ValueError(
                f"phenotypes has no column '{name}'. {suggest(name, frame)}"
            )
    columns = [_endpoint(name, frame[list(pair)]) for name, pair in survival.items()]
    columns += _plain_columns(frame.drop(columns=used))
    usable, skipped = [], []
    for column in columns:
        seen = column.values[~np.isnan(column.values)]
        most = len(seen) / 2 if column.kind == "classes" else np.inf
        if 1 < len(np.unique(seen)) <= most:
            usable.append(column)
        else:
            skipped.append(column.name)
    if skipped:
        problem = f"{preview(skipped)}: constant, empty, or of too many classes."
        if not usable:
            raise ValueError(f"No phenotype can be tested. {problem}")
        warn(f"Skipped {problem}")
    return usable


def _plain_columns(frame: pd.DataFrame) -> Iterator[_Phenotype]:
    table = as_table(frame, min_features=0)
    for position, (name, values) in enumerate(zip(frame, table.values.T, strict=True)):
        distinct = np.unique(values[~np.isnan(values)])
        if position in table.levels:
            yield _Phenotype(name, "classes", values, table.levels[position])
        elif len(distinct) == 2:
            codes = np.where(np.isnan(values), np.nan, values == distinct[1])
            yield _Phenotype(name, "classes", codes, distinct.tolist())
        else:
            yield _Phenotype(name, "numeric", rank_rows(values[None])[0])


def _endpoint(name: str, pair: pd.DataFrame) -> _Phenotype:
    """Score each patient by the events observed less those expected."""
    known = pair.notna().all(axis=1).to_numpy()
    scores, pair = np.full(len(pair), np.nan), pair[known]
    if known.any():
        time, event = as_times(pair.iloc[:, 0], pair), as_events(pair.iloc[:, 1], pair)
        risk_sets = RiskSets(event, time, ties="breslow")
        residuals = risk_sets.event - risk_sets.sums(np.zeros(len(time))).expected
        scores[np.flatnonzero(known)[risk_sets.order]] = residuals
    return _Phenotype(name, "survival", scores)
