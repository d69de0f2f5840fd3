"""Matrices in the long format, with a row for each gene in each sample."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics.io._chunks import Labels, read_chunks
from sklearn_omics.io._features import (
    HOW_TO_COMBINE,
    NO_SYMBOL,
    combine_rows,
    symbol_or,
    warn_of_dates,
)
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import FEATURE_HEADING, plain_name
from sklearn_omics.io._source import UNIT
from sklearn_omics.io._values import NumberReader


def read_long(
    grid: Grid,
    index: str | int | None,
    column: str,
    duplicates: str,
    numbers: NumberReader,
) -> pd.DataFrame:
    """Return samples by genes, with NaN for the pairs that are not listed."""
    places = _find_columns(grid, index, column)
    sample_chunks = []
    gene_chunks = []
    value_chunks = []
    line_chunks = []
    for chunk in read_chunks(grid, places.values()):
        cells = {name: Labels.of(chunk[place]) for name, place in places.items()}
        is_filled = ~np.all([labels.among({""}) for labels in cells.values()], axis=0)
        if not is_filled.any():
            continue
        lines = chunk.index.to_numpy(np.int32)[is_filled]
        cells = {name: labels.where(is_filled) for name, labels in cells.items()}
        genes = _genes(cells["gene"], cells["other_id"])
        _require_ids(grid, cells["sample"].among({""}), lines, "sample")
        _require_ids(grid, genes.among(NO_SYMBOL), lines, "gene")
        sample_chunks.append(cells["sample"])
        gene_chunks.append(genes)
        value_chunks.append(_values(cells["value"], lines, column, numbers))
        line_chunks.append(lines)
    if not line_chunks:
        raise grid.source.error("the table has a header, but no rows.", grid.line)

    samples = Labels.join(sample_chunks)
    genes = Labels.join(gene_chunks)
    listed = np.concatenate(value_chunks)
    values = np.full((len(samples.names), len(genes.names)), np.nan)
    cell_numbers = np.ravel_multi_index((samples.codes, genes.codes), values.shape)
    if duplicates == "error":
        values.flat[cell_numbers] = listed
        differs = ~np.isclose(values.flat[cell_numbers], listed, 0, 0, equal_nan=True)
        if differs.any():
            row = differs.argmax()
            raise grid.source.error(
                f"{genes.names[genes.codes[row]]!r} has several values in "
                f"{samples.names[samples.codes[row]]!r}. {HOW_TO_COMBINE}",
                np.concatenate(line_chunks)[row],
            )
    else:
        combined = combine_rows(pd.DataFrame(listed), cell_numbers, duplicates)
        values.flat[combined.index.to_numpy()] = combined[0].to_numpy()
    warn_of_dates(genes.names.tolist(), f"{grid.source.where()}: ")
    ids = pd.Index(samples.names.tolist(), name="sample")
    return pd.DataFrame(values, ids, genes.names.astype(object), copy=False)


def _find_columns(grid: Grid, index: str | int | None, column: str) -> dict[str, int]:
    headings = list(map(plain_name, grid.names))
    id_places = [
        place for place, name in enumerate(headings) if FEATURE_HEADING.fullmatch(name)
    ]
    id_places.sort(key=lambda place: headings[place] != "hugosymbol")
    return {
        "gene": id_places[0] if index is None else grid.position(index, "index"),
        "other_id": id_places[-1],
        "sample": headings.index("sampleid"),
        "value": grid.position(column, "column"),
    }


def _genes(symbols: Labels, others: Labels) -> Labels:
    """Name a gene without a symbol by its other id."""
    if not symbols.among(NO_SYMBOL).any():
        return symbols
    cells = (
        labels.names.str.strip()[labels.codes].tolist() for labels in (symbols, others)
    )
    return Labels.of(pd.Series(list(map(symbol_or, *cells))))


def _require_ids(grid: Grid, is_nameless: NDArray, lines: NDArray, noun: str) -> None:
    if is_nameless.any():
        raise grid.source.error(
            f"a {noun} has no id. Give it one, or remove the row.",
            lines[is_nameless.argmax()],
        )


def _values(
    cells: Labels, lines: NDArray, column: str, numbers: NumberReader
) -> NDArray:
    used, firsts, codes = np.unique(cells.codes, return_index=True, return_inverse=True)
    text = UNIT.join(cells.names[used].tolist())
    return numbers.read(text, lines[firsts].tolist(), [column])[codes]
