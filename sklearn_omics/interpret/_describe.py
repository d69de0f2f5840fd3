"""One table that says what each component is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics.interpret._drivers._locality import local_enrichment
from sklearn_omics.interpret._enrichment._overlap import over_representation
from sklearn_omics.interpret._genes import component_genes
from sklearn_omics.interpret._phenotypes import phenotype_association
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
        The patient of each sample, for paired designs.
    block : str, default=None
        Take the genes from this block only.
    n_top : int, default=None
        Test this many genes of each component, as in :func:`over_representation`.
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
        One row a component: the ``r2`` of each block, ``n_genes``, ``top_genes``
        with their signs, and ``gene_sets``, ``region`` and ``phenotypes``, each beside
        its best adjusted p-value. The text is empty where nothing is significant.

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
    genes = component_genes(model, **selection)
    table = pd.DataFrame(index=pd.Index(genes.names, name="component"))
    if X is not None:
        shares = variance_explained(model, X).groupby("block", sort=False)
        for name, rows in shares:
            table["r2" if len(shares) == 1 else f"r2_{name}"] = rows["r2"].to_numpy()
    table["n_genes"] = genes.members.sum(axis=1)
    table["top_genes"] = [
        ", ".join(f"{'+' if weight > 0 else '-'}{gene}" for gene, weight in own.items())
        for own in (genes.weights_of(row)[:n_shown] for row in range(len(table)))
    ]

    def add(column: str, tests: pd.DataFrame, labels: pd.Series) -> None:
        found = (
            labels[tests["p_adjusted"] < alpha].astype(str).groupby(tests["component"])
        )
        text = found.agg(lambda names: "; ".join(names.iloc[:n_shown]))
        table[column] = text.reindex(table.index, fill_value="")
        table[f"{column}_p_adjusted"] = tests.groupby("component")["p_adjusted"].min()

    if gene_sets is not None:
        tests = over_representation(model, gene_sets, **selection)
        tests["p_adjusted"] = adjust_p_values(tests["p_value"])
        add("gene_sets", tests, tests["name"])
    if positions is not None:
        peaks = local_enrichment(
            model, positions, random_state=random_state, **selection
        )
        regions = [
            f"{row.chromosome}:{row.start:,.0f}-{row.end:,.0f}"
            for row in peaks.itertuples()
        ]
        add("region", peaks, pd.Series(regions, dtype=object))
    if phenotypes is not None:
        tests = phenotype_association(
            model,
            phenotypes,
            X=X,
            survival=survival,
            groups=groups,
            random_state=random_state,
        )
        sign = (tests["effect"] > 0).map({True: "+", False: "-"})
        detail = tests["highest"].where(tests["kind"] == "classes", sign)
        labels = [
            f"{name} ({how})"
            for name, how in zip(tests["phenotype"], detail, strict=True)
        ]
        add("phenotypes", tests, pd.Series(labels, dtype=object))
    return table
