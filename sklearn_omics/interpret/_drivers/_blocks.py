"""One row a component, from tests that were made block by block."""

from __future__ import annotations

import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.stats import adjust_p_values


def best_block(components: NDArray, tests: pd.DataFrame) -> pd.DataFrame:
    """Keep each component's most significant test, with Bonferroni over its blocks.

    `tests` is indexed by the number of the component. A p-value of NaN was no test.
    """
    n_tests = tests["p_value"].groupby(level=0).count()
    ordered = tests.sort_values(["p_value", "n_genes"], ascending=[True, False])
    table = ordered[~ordered.index.duplicated()].sort_index()
    table.insert(0, "component", components)
    p_values = (table["p_value"] * n_tests).clip(upper=1)
    return table.assign(p_value=p_values, p_adjusted=adjust_p_values(p_values))
