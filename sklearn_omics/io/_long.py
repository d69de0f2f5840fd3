"""Matrices in the long format, with a row for each gene in each sample."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sklearn_omics.io._chunks import Labels, cells_among, read_chunks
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
    samples = Labels()
    genes = Labels()
    chunks = []
    for chunk in _labelled_chunks(grid, index, column):
        cells = chunk["value"].cat.remove_unused_categories()
        firsts = cells.drop_duplicates().sort_values()
        parsed = numbers.read(UNIT.join(firsts), firsts.index.tolist(), [column])
        entries = {
            "sample": samples.encode(chunk["sample"]),
            "gene": genes.encode(chunk["gene"]),
            "value": parsed[cells.cat.codes],
        }
        chunks.append(pd.DataFrame(entries, chunk.index))
    if not chunks:
        raise grid.source.error("the table has a header, but no rows.", grid.line)
    table = pd.concat(chunks)
    shape = (len(samples), len(genes))
    places = np.ravel_multi_index((table["sample"], table["gene"]), shape)
    values = np.full(shape, np.nan)
    listed = table["value"].to_numpy()
    values.flat[places] = listed
    if duplicates != "error":
        combined = combine_rows(table[["value"]], places, duplicates)
        values.flat[combined.index.to_numpy()] = combined["value"].to_numpy()
    else:
        differs = ~np.isclose(values.flat[places], listed, 0, 0, equal_nan=True)
        if differs.any():
            sample, gene = np.unravel_index(places[differs.argmax()], shape)
            raise grid.source.error(
                f"{list(genes)[gene]!r} has several values in {list(samples)[sample]!r}"
                f". {HOW_TO_COMBINE}",
                table.index[differs.argmax()],
            )
    warn_of_dates(genes, f"{grid.source.where()}: ")
    ids = pd.Index(list(samples), name="sample")
    return pd.DataFrame(values, ids, pd.Index(list(genes), dtype=object), copy=False)


def _labelled_chunks(
    grid: Grid, index: str | int | None, column: str
) -> Iterator[pd.DataFrame]:
    """Yield the ``gene``, ``sample`` and ``value`` of each row, as categories."""
    id_places = [
        place
        for place, name in enumerate(grid.names)
        if FEATURE_HEADING.fullmatch(plain_name(name))
    ]
    id_places.sort(key=lambda place: plain_name(grid.names[place]) != "hugosymbol")
    places = {
        "gene": id_places[0] if index is None else grid.position(index, "index"),
        "other_id": id_places[-1],
        "sample": grid.position("Sample_Id", "index"),
        "value": grid.position(column, "column"),
    }
    for cells in read_chunks(grid, dict.fromkeys(places.values(), "category")):
        chunk = pd.DataFrame({name: cells[place] for name, place in places.items()})
        is_empty = np.all([cells_among(cells[place], {""}) for place in cells], axis=0)
        chunk = chunk[~is_empty]
        if cells_among(chunk["gene"], NO_SYMBOL).any():
            symbols = chunk["gene"].str.strip()
            ids = map(symbol_or, symbols, chunk["other_id"].str.strip())
            chunk = chunk.assign(gene=pd.Categorical(list(ids)))
        for noun, blanks in (("gene", NO_SYMBOL), ("sample", {""})):
            is_nameless = cells_among(chunk[noun], blanks)
            if is_nameless.any():
                raise grid.source.error(
                    f"a {noun} has no id. Give it one, or remove the row.",
                    chunk.index[is_nameless.argmax()],
                )
        if not chunk.empty:
            yield chunk
