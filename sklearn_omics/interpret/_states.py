"""The gene states that go with a clinical state."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.messages import check_number, check_option, suggest
from sklearn_omics.decomposition import MCASupplementary


def genes_for_state(
    model: Any, state: str, *, max_angle: float | None = None, per: str = "state"
) -> pd.DataFrame:
    """Rank the gene states of a correspondence analysis by their tie to one category.

    The score is the correlation between the two indicators, as far as the fitted axes
    show it: with every axis it is phi, and five axes denoise it. The angle is the rule
    of Steinhoff, Pardo and Vingron. It ignores strength, and replicates less well.

    Parameters
    ----------
    model : estimator
        A fitted :class:`~sklearn_omics.MCASupplementary`, or a Pipeline that holds one.
    state : str
        A supplementary or active category, such as ``"pam50=Basal"``.
    max_angle : float, default=None
        Keep only the states within this many degrees of it, on the first two axes.
    per : {"state", "feature"}, default="state"
        One row a state; or one a feature, for its altered state with the best score.
        Then ``table.set_index("feature")["score"]`` suits :func:`ranked_enrichment`.

    Returns
    -------
    DataFrame
        ``state``, its ``feature``, ``gene`` and ``value``, its ``frequency``, ``score``
        and ``angle``; the best score first. Missing values are left out. The ``gene``
        column suits :func:`over_representation`. ``attrs["state"]`` is the full name
        of the category, with its block.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics import MCASupplementary
    >>> from sklearn_omics.interpret import genes_for_state
    >>> X = pd.DataFrame(
    ...     {"ERBB2": [1, 1, 0, 0], "MYC": [1, 0, 1, 1], "type": list("HHLL")}
    ... )
    >>> mca = MCASupplementary(supplementary="type").fit(X)
    >>> genes_for_state(mca, "type=H")[["state", "score"]][:2].round(2)
         state  score
    0  ERBB2=1   1.00
    1    MYC=0   0.58
    """
    check_option(per, "per", ("state", "feature"))
    mca = FittedComponents(model).require(MCASupplementary)
    active = mca.categories_
    correlations = mca.category_correlations_
    row = _find_state(state, correlations.index.to_numpy(dtype=object), len(active))
    name = correlations.index[row]
    points = mca.components_[:2].T
    if row < len(active):
        direction = points[row]
    else:
        direction = mca.supplementary_coordinates_.loc[name].to_numpy()[:2]
    lengths = np.linalg.norm(points, axis=1) * np.linalg.norm(direction)
    cosines = points @ direction / np.where(lengths > 1e-12, lengths, np.nan)
    features = active["feature"].to_numpy(dtype=object)
    by_axis = correlations.to_numpy()
    table = pd.DataFrame(
        {
            "state": active.index,
            "feature": features,
            "gene": bare_names(features),
            "value": active["value"].to_numpy(),
            "frequency": active["frequency"].to_numpy(),
            "score": by_axis[: len(active)] @ by_axis[row],
            "angle": np.degrees(np.arccos(cosines.clip(-1, 1))),
        }
    )
    table = table[(table["value"] != "NA") & (table["state"] != name)]
    if max_angle is not None:
        check_number(max_angle, "max_angle", 0, 180)
        table = table[table["angle"] <= max_angle]
    table = table.sort_values("score", ascending=False, kind="stable")
    if per == "feature":
        table = table[table["value"] != 0].drop_duplicates("feature")
    table.attrs["state"] = name
    return table.reset_index(drop=True)


def _find_state(state: str, known: NDArray, n_active: int) -> int:
    """Return the place of a category, named with or without its block."""
    # A supplementary category wins over an active one of the same name.
    active, supplementary = np.split(np.arange(len(known)), [n_active])
    for candidates in (supplementary, active):
        for spelling in (known[candidates], bare_names(known[candidates])):
            rows = candidates[spelling == state]
            if len(rows) == 1:
                return rows[0]
    raise ValueError(
        f"The model has no single category '{state}'. {suggest(state, known)} A "
        "numeric covariate has none: give classes as text."
    )
