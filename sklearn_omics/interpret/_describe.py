"""One table that says what each component is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics.interpret._drivers._locality import local_enrichment
from sklearn_omics.interpret._enrichment._overlap import over_representation
from sklearn_omics.interpret._genes import read_weights
from sklearn_omics.interpret._phenotypes._association import phenotype_association
from sklearn_omics.interpret._variance import variance_explained


def describe_components(
    model: Any,
    X: Any = None,
    *,
    gene_sets: Any = None,
    positions: pd.DataFrame | None = None,
    phenotypes: Any = None,
    survival: Mapping[str, tuple[str, str]] | None = None,
    groups: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
    n_shown: int = 5,
    alpha: float = 0.05,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Describe each component from whichever annotations you have.

    Parameters
    ----------
    model : estimator
        A fitted decomposition, ours or scikit-learn's, or a Pipeline that holds one.
    X : DataFrame or array-like of shape (n_samples, n_features), default=None
        Samples, for the variance explained and the phenotypes.
    gene_sets : GeneSets, mapping or Series, default=None
        For :func:`over_representation`.
    positions : DataFrame, default=None
        For :func:`local_enrichment`.
    phenotypes : DataFrame or Series, default=None
        For :func:`phenotype_association`.
    survival : mapping of str to pair of str, default=None
        The endpoints among the phenotypes, each with its time and status column.
    groups : Series or array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not show it.
    block : str, default=None
        Take the genes from this block only.
    n_top : int, default=None
        Take this many genes of each component, as in :func:`component_genes`.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe.
    n_shown : int, default=5
        The most genes, gene sets and phenotypes to name.
    alpha : float, default=0.05
        Name only the findings with an adjusted p-value under this. Gene sets are
        adjusted over all components together.
    random_state : int, RandomState or Generator, default=0
        Seeds the permutations and random sets.

    Returns
    -------
    DataFrame
        One row a component: the ``r2`` of each block, ``n_genes``, the ``top_genes`` of
        :func:`component_genes` with their signs, and ``gene_sets``, ``region`` and
        ``phenotypes``, each beside its best adjusted p-value. The text is empty where
        nothing is significant. If the model tells ``major`` components from minor
        ones, as the sparse factor model does, a column marks them and they come first.

    Examples
    --------
    >>> from sklearn_omics import SparseFactorModel
    >>> from sklearn_omics.datasets import make_sparse_factors
    >>> from sklearn_omics.interpret import describe_components
    >>> data = make_sparse_factors(100, n_features=600, n_factors=2, random_state=0)
    >>> sets = {f"pathway {k}": data.X.columns[data.loadings[k] != 0] for k in (0, 1)}
    >>> model = SparseFactorModel().fit(data.X)
    >>> sorted(describe_components(model, data.X, gene_sets=sets)["gene_sets"])
    ['pathway 0', 'pathway 1']
    """
    check_count(n_shown, "n_shown")
    check_number(alpha, "alpha", 0, 1)
    selection = {"block": block, "n_top": n_top, "probe_to_gene": probe_to_gene}
    components = FittedComponents(model).components
    table = pd.DataFrame(index=pd.Index(components.weights.columns, name="component"))
    if components.major is not None:
        table["major"] = components.major
    if X is not None:
        shares = variance_explained(model, X).groupby("block", sort=False)
        for name, rows in shares:
            table["r2" if len(shares) == 1 else f"r2_{name}"] = rows["r2"].to_numpy()

    genes = read_weights(model, **selection)
    chosen = genes.tabulate()
    n_genes = chosen.groupby("component")["gene"].nunique()
    table["n_genes"] = n_genes.reindex(table.index, fill_value=0)
    labels = _signed_genes(chosen, with_block=len(genes.blocks) > 1)
    table["top_genes"] = _first_labels(chosen, labels, n_shown, ", ", table.index)

    findings = {}
    if gene_sets is not None:
        tests = over_representation(model, gene_sets, **selection)
        p_values = tests["p_value"].where(tests["n_selected"] > 0)
        tests["p_adjusted"] = adjust_p_values(p_values)
        findings["gene_sets"] = tests.assign(label=tests["name"].astype(str))
    if positions is not None:
        tests = local_enrichment(
            model, positions, random_state=random_state, **selection
        )
        findings["region"] = tests.assign(label=_regions(tests))
    if phenotypes is not None:
        tests = phenotype_association(
            model,
            phenotypes,
            X=X,
            survival=survival,
            groups=groups,
            random_state=random_state,
        )
        findings["phenotypes"] = tests.assign(label=_directed_phenotypes(tests))
    for column, tests in findings.items():
        found = tests[tests["p_adjusted"] < alpha]
        table[column] = _first_labels(found, found["label"], n_shown, "; ", table.index)
        table[f"{column}_p_adjusted"] = tests.groupby("component")["p_adjusted"].min()

    if components.major is None:
        return table
    return table.sort_values("major", ascending=False, kind="stable")


def _first_labels(
    rows: pd.DataFrame, labels: Any, n_shown: int, separator: str, components: pd.Index
) -> list[str]:
    """Join the first distinct labels of each component's rows."""
    by_component: dict[Any, dict[str, None]] = {name: {} for name in components}
    for component, label in zip(rows["component"], labels, strict=True):
        by_component[component][label] = None
    return [separator.join(list(names)[:n_shown]) for names in by_component.values()]


def _signed_genes(genes: pd.DataFrame, with_block: bool) -> list[str]:
    labels = []
    for row in genes.itertuples():
        sign = "+" if row.weight > 0 else "-"
        labels.append(
            f"{sign}{row.block}:{row.gene}" if with_block else f"{sign}{row.gene}"
        )
    return labels


def _regions(peaks: pd.DataFrame) -> list[str]:
    return [
        f"{row.chromosome}:{row.start:,.0f}-{row.end:,.0f}"
        for row in peaks.itertuples()
    ]


def _directed_phenotypes(tests: pd.DataFrame) -> list[str]:
    """Name each phenotype with its highest class, or else with its effect's sign."""
    labels = []
    for row in tests.itertuples():
        sign = "+" if row.effect > 0 else "-"
        direction = row.highest if row.kind == "classes" else sign
        labels.append(f"{row.phenotype} ({direction})")
    return labels
