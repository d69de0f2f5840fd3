"""Phenotypes, gene sets, drivers and shares of variance."""

from sklearn_omics import interpret
from tests.calibration import nulls
from tests.calibration.judges import screen


def phenotypes(study):
    columns = study.clinical.filter(
        ["time", "event", "label", "age", "subtype", "rare"]
    )
    return interpret.phenotype_association(
        study.X.iloc[:, :3],
        columns,
        survival={"os": ("time", "event")},
        n_permutations=199,
        random_state=study.seed,
    )


CASES = [
    *screen("phenotype_association", phenotypes, [nulls.GAUSSIAN], quick=5),
]
