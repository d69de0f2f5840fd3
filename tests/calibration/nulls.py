"""Studies in which there is nothing to find, with the warts of real tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from sklearn_omics.datasets import load_cohort
from sklearn_omics.survival import survival_target


@dataclass(frozen=True)
class Scenario:
    """A named way to draw data from a random generator."""

    name: str
    draw: Callable
    needs_reference: bool = False


@dataclass
class Study:
    """Blocks, and clinical data that have nothing to do with them.

    `X` has ``block:feature`` columns. `clinical` has the same rows, and the columns
    ``time``, ``event``, ``label`` (two classes, as text) and ``age`` where the cohort
    has them. A simulated one also has ``subtype`` (four unequal classes) and ``rare``
    (0 or 1, with three carriers in a hundred).
    """

    X: pd.DataFrame
    clinical: pd.DataFrame
    rng: np.random.Generator

    @cached_property
    def y(self):
        """The survival outcome."""
        return survival_target(self.X, self.clinical, time="time", event="event")[1]

    @cached_property
    def seed(self):
        """A ``random_state`` that differs from draw to draw."""
        return int(self.rng.integers(2**31))

    def block(self, name):
        """Return one block, without its prefix."""
        columns = self.X.columns[self.X.columns.str.startswith(f"{name}:")]
        return self.X[columns].set_axis(columns.str.removeprefix(f"{name}:"), axis=1)


def gaussian(rng, shape):
    return rng.standard_normal(shape)


def skewed(rng, shape):
    """Draw values like expression that nobody logged."""
    return rng.lognormal(0, 1.5, shape)


def rare(rng, shape):
    """Draw mutations that 1 to 5% of patients carry."""
    return (rng.random(shape) < rng.uniform(0.01, 0.05, shape[1])).astype(float)


def calls(rng, shape):
    """Draw copy-number calls, most of them zero."""
    return rng.choice([-1.0, 0.0, 1.0, 2.0], shape, p=[0.1, 0.75, 0.12, 0.03])


def simulated(
    name,
    *,
    n_patients=100,
    blocks=None,
    absent=0.0,
    whole_years=False,
    repeated=False,
    event_rate=0.5,
):
    """Simulate independent features beside independent clinical data.

    `blocks` maps each block's name to its kind of values and its width. The share
    `absent` of the patients lack the last block. `whole_years` rounds times up, which
    ties nearly all of them. `repeated` gives every patient two similar tumour samples,
    which only their TCGA barcodes link.
    """
    blocks = blocks or {"expr": (gaussian, 60), "cna": (gaussian, 40)}
    columns = pd.Index(
        f"{block}:{block.upper()}{number}"
        for block, (_, width) in blocks.items()
        for number in range(width)
    )
    patients = pd.Index(f"TCGA-AA-{number:04d}" for number in range(n_patients))

    def draw(rng):
        parts = [kind(rng, (n_patients, width)) for kind, width in blocks.values()]
        parts[-1][: round(absent * n_patients)] = np.nan
        values = np.hstack(parts)
        clinical = _clinical(rng, patients, event_rate, whole_years)
        if repeated:
            values = values.repeat(2, axis=0)
            values += 0.3 * rng.standard_normal(values.shape)
            samples = [f"{case}-01{vial}" for case in patients for vial in "AB"]
            clinical = clinical.loc[patients.repeat(2)].set_axis(samples)
        return Study(pd.DataFrame(values, clinical.index, columns), clinical, rng)

    return Scenario(name, draw)


def _clinical(rng, patients, event_rate, whole_years):
    n_patients = len(patients)
    death = rng.exponential(3 / event_rate, n_patients)
    loss = rng.exponential(3 / (1 - event_rate), n_patients)
    if whole_years:
        death, loss = np.ceil([death, loss])

    def classes(levels, shares):
        """Deal out classes in fixed shares, so that none is ever empty."""
        places = (rng.permutation(n_patients) + 1) / n_patients
        return np.array(levels)[np.cumsum(shares[:-1]).searchsorted(places)]

    columns = {
        "time": np.minimum(death, loss),
        "event": death <= loss,
        "label": classes(["a", "b"], [0.6, 0.4]),
        "age": rng.normal(60, 10, n_patients).round(),
        "subtype": classes(["A", "B", "C", "D"], [0.55, 0.3, 0.1, 0.05]),
        "rare": classes([0, 1], [0.97, 0.03]),
    }
    return pd.DataFrame(columns, patients)


# Each cohort's time, its status, and the column and value that make two classes.
_CLINICAL_COLUMNS = {
    "adrenal_tcga": ("pfi_days", "pfi_event", "c1a_c1b", "C1A"),
    "breast_jive": ("os_days", "os_event", "pam50", "Basal"),
    "breast_nki": ("dmfs_days", "dmfs_event", "er", 1),
    "breast_tcga": ("os_days", "os_event", "pam50", "Basal"),
    "breast_vdx": ("dmfs_days", "dmfs_event", "er", 1),
    "cll": ("ttt_years", "ttt_event", "trisomy12", 1),
    "liver_tcga": ("pfi_days", "pfi_event", "grade", "G3"),
    "melanoma_tcga": ("os_days", "os_event", "stage", "Stage III"),
    "prognosis/tcga_blca": ("time", "event", "male", 1),
}

cohort = cache(load_cohort)


@cache
def _real_tables(name, blocks, width):
    data = cohort(name)
    time, event, column, level = _CLINICAL_COLUMNS[name]
    clinical = data.clinical.assign(
        time=data.clinical[time],
        event=data.clinical[event] == 1,
        label=np.where(data.clinical[column] == level, "b", "a"),
    )
    parts = []
    for block in blocks:
        step = -(-data[block].shape[1] // width)
        parts.append(data[block].iloc[:, ::step].add_prefix(f"{block}:"))
    X = pd.concat(parts, axis=1)
    X = pd.DataFrame(X.to_numpy(float), X.index, X.columns)
    usable = (clinical["time"] > 0) & clinical[event].notna() & X.notna().any(axis=1)
    return X[usable], clinical[usable]


def shuffled(name, blocks="expression", *, shuffle="clinical", width=500):
    """Shuffle a real cohort's clinical rows, or the rows of one of its blocks.

    The study keeps the cohort's own clinical columns too. A block wider than `width`
    is thinned evenly.
    """
    blocks = (blocks,) if isinstance(blocks, str) else tuple(blocks)

    def draw(rng):
        X, clinical = _real_tables(name, blocks, width)
        order = rng.permutation(len(X))
        if shuffle == "clinical":
            return Study(X, clinical.iloc[order].set_axis(X.index), rng)
        moved = X.columns.str.startswith(f"{shuffle}:")
        values = np.where(moved, X.to_numpy()[order], X.to_numpy())
        return Study(pd.DataFrame(values, X.index, X.columns), clinical, rng)

    what = "clinical data" if shuffle == "clinical" else shuffle
    title = f"{name.rpartition('/')[2]} ({', '.join(blocks)}), {what} shuffled"
    return Scenario(title, draw, needs_reference=True)


GAUSSIAN = simulated("Gaussian noise")
SMALL = simulated("20 patients", n_patients=20)
RARE = simulated("rare binaries", n_patients=200, blocks={"mut": (rare, 200)})
SKEWED = simulated("skewed values", blocks={"expr": (skewed, 60), "mir": (skewed, 40)})
UNEQUAL = simulated(
    "unequal blocks", blocks={"expr": (gaussian, 50), "meth": (gaussian, 500)}
)
ABSENT = simulated("a block absent in 70%", absent=0.7)
TIES = simulated(
    "heavy ties", blocks={"expr": (gaussian, 60), "cna": (calls, 40)}, whole_years=True
)
REPEATED = simulated("two samples a patient", n_patients=60, repeated=True)
SIMULATED = [GAUSSIAN, SMALL, RARE, SKEWED, UNEQUAL, ABSENT, TIES, REPEATED]

LIVER = shuffled("liver_tcga", ["expression", "copy_number"])
BREAST = shuffled("breast_tcga", ["expression", "copy_number"])  # only 17 deaths
ADRENAL = shuffled("adrenal_tcga", ["expression", "mirna"])  # neither is logged
MUTATIONS = shuffled("cll", "mutations")  # most have under ten carriers
REAL = [LIVER, BREAST, ADRENAL, MUTATIONS]
