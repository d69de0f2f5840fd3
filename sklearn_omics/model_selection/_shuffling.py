"""Shuffling outcomes between patients who are exchangeable."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.patients import first_rows
from sklearn_omics._core.study import Study


@dataclass(frozen=True)
class Shuffler:
    """Moves whole patients' outcomes within cells, such as strata.

    A patient whose samples are of different classes, as tumour and normal tissue are,
    trades with patients of as many samples, and the classes are shuffled within.
    """

    y: NDArray
    patient: NDArray
    cell: NDArray  # of each patient
    is_mixed: bool

    @classmethod
    def of(cls, study: Study, fold: NDArray | None = None) -> Shuffler:
        """Find the cells of a study: its strata, within each fold if one is given."""
        first = first_rows(study.group)
        is_mixed = bool(study.differs_within_patient().any())
        keys = pd.DataFrame({"all": np.zeros(len(first))})
        if study.stratum is not None:
            keys["stratum"] = study.stratum[first]
        if fold is not None:
            keys["fold"] = fold[first]
        if is_mixed:
            keys["n_samples"] = np.bincount(study.group)
        cell = keys.groupby(list(keys.columns)).ngroup().to_numpy()
        return cls(study.y, study.group, cell, is_mixed)

    @property
    def cell_size(self) -> float:
        """The mean number of patients in a cell."""
        return len(self.cell) / (self.cell.max() + 1)

    def shuffle(self, seed: int) -> NDArray:
        """Return the outcomes in one random arrangement."""
        rng = np.random.default_rng(seed)
        donor = np.empty(len(self.cell), dtype=np.intp)
        in_random_order = np.lexsort((rng.random(len(donor)), self.cell))
        donor[self.cell.argsort(kind="stable")] = in_random_order
        if not self.is_mixed:
            return self.y[first_rows(self.patient)[donor][self.patient]]
        given = np.lexsort((rng.random(len(self.y)), self.patient))
        shuffled = self.y.copy()
        shuffled[donor[self.patient].argsort(kind="stable")] = self.y[given]
        return shuffled
