"""The tables that describe a multiple correspondence analysis."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class MCATables:
    """Samples, categories and variables on the axes of a fitted MCA.

    It comes from :meth:`MCASupplementary.tables`. Each table is a DataFrame with one
    column an axis. Contributions are percentages. The tables of rows and of
    supplementary variables describe the samples given; the others describe training.

    Parameters
    ----------
    row_coordinates : DataFrame
        The scores.
    row_contributions : DataFrame
        Each sample's share of an axis.
    row_cos2 : DataFrame
        Each axis's share of a sample's squared distance from the centre.
    category_coordinates : DataFrame
        Of the active categories, indexed ``column=state``.
    category_contributions : DataFrame
        Each active category's share of an axis.
    category_cos2 : DataFrame
        Each axis's share of a category's squared distance from the centre.
    category_v_tests : DataFrame
        How far a category's samples lie from the centre, as a z-score. It is only a
        test for supplementary categories.
    eta2 : DataFrame
        The share of an axis's variance between each active variable's categories.
    supplementary_coordinates : DataFrame
        Of the supplementary categories.
    supplementary_cos2 : DataFrame
        As for the active ones.
    supplementary_v_tests : DataFrame
        As for the active ones. Where that overstates a small category on a heavy-tailed
        axis, it is the z-score of the chance that random samples lie as far out.
    supplementary_eta2 : DataFrame
        As for the active variables.
    supplementary_correlations : DataFrame
        Of the numeric supplementary variables with the axes.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics import MCASupplementary
    >>> X = pd.DataFrame({"MYC": [1, 1, 0, 0], "TP53": [-1, -1, 0, 0]})
    >>> MCASupplementary(1).fit(X).tables(X).eta2.round(2)
          mca0
    MYC    1.0
    TP53   1.0
    """

    row_coordinates: pd.DataFrame
    row_contributions: pd.DataFrame
    row_cos2: pd.DataFrame
    category_coordinates: pd.DataFrame
    category_contributions: pd.DataFrame
    category_cos2: pd.DataFrame
    category_v_tests: pd.DataFrame
    eta2: pd.DataFrame
    supplementary_coordinates: pd.DataFrame
    supplementary_cos2: pd.DataFrame
    supplementary_v_tests: pd.DataFrame
    supplementary_eta2: pd.DataFrame
    supplementary_correlations: pd.DataFrame
