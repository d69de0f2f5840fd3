"""Components as weights and lists of genes, whatever form they were given in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list, bare_names, show_both_kinds
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import is_model
from sklearn_omics._core.table import column_names
from sklearn_omics.annotation import GeneSets

_DEFAULT_TOP = 50
# A broad factor can hold most genes, and then no set stands out among them.
_MAX_MEMBERS = 300


@dataclass(frozen=True)
class ComponentGenes:
    """Each component's genes, among all that were measured."""

    names: NDArray
    index: GeneIndex
    members: NDArray[np.bool_]  # components x genes
    weights: NDArray | None  # likewise; plain lists have none

    def weights_of(self, row: int) -> pd.Series:
        """Return the weights of one component's genes, the strongest first."""
        weights = pd.Series(np.asarray(self.weights)[row], self.index.genes)
        return weights[self.members[row]].sort_values(key=abs, ascending=False)


def component_genes(
    source: Any,
    *,
    universe: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
    ranked: bool = False,
    widen: bool = True,
) -> ComponentGenes:
    """Read a fitted model, weights by feature, named gene lists or one list."""
    if n_top is not None:
        check_count(n_top, "n_top")
    if is_model(source):
        weights, members = FittedComponents(source).feature_weights()
    elif isinstance(source, pd.DataFrame) or (
        isinstance(source, pd.Series) and source.dtype.kind == "f"
    ):
        weights, members = _numeric(source), None
    elif getattr(source, "ndim", 1) > 1:
        raise ValueError(
            "Weights need their features' names: pass the model, or its loadings_."
        )
    elif ranked:
        raise ValueError(
            "A ranking needs a fitted model, or a weight for every gene. To test a "
            "gene list, use over_representation."
        )
    else:
        return _from_lists(source, universe, block, probe_to_gene)

    columns, values = column_names(weights.index), weights.to_numpy(np.float64)
    rows = np.arange(len(columns))
    if universe is not None:
        measured = _names(universe)
        rows = rows[pd.Index(bare_names(columns)).isin(bare_names(measured))]
        if not len(rows):
            raise ValueError(
                "universe holds none of the components' features. "
                + show_both_kinds(measured, columns)
            )
        # A measured gene that has no weight still belongs to the background.
        others = measured[~pd.Index(bare_names(measured)).isin(bare_names(columns))]
        if widen:
            rows = np.append(rows, len(columns) + np.arange(len(others)))
            columns, padding = np.append(columns, others), [(0, len(others)), (0, 0)]
            values = np.pad(values, padding)
            members = None if members is None else np.pad(members, padding)
    index = GeneIndex(columns[rows], block, probe_to_gene)
    rows = rows[index.columns]
    by_gene = _strongest(values[rows], index)
    strength, count = np.abs(by_gene), n_top or min(_DEFAULT_TOP, len(index) // 5 or 1)
    if members is not None and n_top is None:
        strength *= _strongest(members[rows].astype(np.float64), index)
        count = _MAX_MEMBERS
    top = np.argsort(-strength, axis=1, kind="stable")[:, :count]
    chosen = np.zeros(by_gene.shape, dtype=bool)
    np.put_along_axis(chosen, top, True, axis=1)
    chosen &= strength > 0
    return ComponentGenes(weights.columns.to_numpy(object), index, chosen, by_gene)


def _numeric(weights: pd.DataFrame | pd.Series) -> pd.DataFrame:
    if isinstance(weights, pd.Series):
        weights = weights.to_frame(weights.name or "weights")
    if any(dtype.kind not in "fiu" for dtype in weights.dtypes):
        raise ValueError(
            "A table of components needs features in its index and numeric weights in "
            "its columns. For gene lists, pass a list or a dict of lists."
        )
    weights = weights.dropna(how="all").fillna(0)
    if not np.isfinite(weights.to_numpy(np.float64)).all():
        raise ValueError(
            "The weights contain infinity. Replace it with a large number."
        )
    return weights


def _names(universe: Any) -> NDArray:
    names = universe.columns if hasattr(universe, "columns") else as_list(universe)
    return pd.unique(column_names(pd.Index(names).dropna()))


def _from_lists(
    source: Any, universe: Any, block: Any, probe_to_gene: Any
) -> ComponentGenes:
    if universe is None:
        raise ValueError(
            "A gene list needs universe=: the genes that it could have been drawn "
            "from, such as X.columns."
        )
    lists = GeneSets(source if isinstance(source, Mapping) else {"genes": source})
    index = GeneIndex(_names(universe), block, probe_to_gene)
    names = pd.Index(list(lists), dtype=object).to_numpy()
    return ComponentGenes(
        names, index, index.membership(lists.values()).toarray(), None
    )


def _strongest(values: NDArray, index: GeneIndex) -> NDArray:
    """Give each gene the value of its probe farthest from zero: components x genes."""
    if len(index) == len(values):
        return values.T
    by_gene = pd.DataFrame(values).groupby(index.codes)
    high, low = by_gene.max().to_numpy(), by_gene.min().to_numpy()
    return np.where(high >= -low, high, low).T
