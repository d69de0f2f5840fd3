"""What a statistic must do on data in which there is nothing to find.

Each judge takes the statistic's name, a function of one study, and some scenarios. It
returns one case a scenario. `draws` is the number of studies in the benchmark, and
`quick` the number in pytest; zero leaves the case to the benchmark. A function may
return many values a study, and then needs fewer draws to reach 1,000 nulls.
"""

import importlib
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import binom

from tests.calibration.nulls import Scenario

TOPICS = sorted(
    path.stem.removeprefix("cases_")
    for path in Path(__file__).parent.glob("cases_*.py")
)
# Values from one study are correlated, so they count as this many trials at most.
_TRIALS_PER_DRAW = 20


def cases_of(topic):
    return importlib.import_module(f"tests.calibration.cases_{topic}").CASES


@dataclass(frozen=True)
class Measure:
    """The mean of some values from each result, and the bound on it."""

    name: str
    values: Callable
    bound: float
    at_most: bool = True
    is_rate: bool = True


@dataclass(frozen=True)
class Figure:
    """What a measure came to."""

    measure: Measure
    value: float
    n_values: int
    n_draws: int

    def meets(self, bound):
        return self.value <= bound if self.measure.at_most else self.value >= bound

    @property
    def met(self):
        return self.meets(self.measure.bound)

    @property
    def plausible(self):
        """Say whether a rate from few draws is within chance of its bound."""
        if not self.measure.is_rate:
            return self.met
        n_trials = min(self.n_values, _TRIALS_PER_DRAW * self.n_draws)
        quantile = 0.99 if self.measure.at_most else 0.01
        return self.meets(binom.ppf(quantile, n_trials, self.measure.bound) / n_trials)


@dataclass(frozen=True)
class Case:
    """One statistic on one scenario."""

    name: str
    statistic: Callable
    scenario: Scenario
    measures: list[Measure]
    draws: int = 1000
    quick: int = 20

    def __str__(self):
        return f"{self.name}: {self.scenario.name}"

    def run(self, n_draws, seed):
        """Return the figure of each measure. Every case has a stream of its own."""
        rng = np.random.default_rng([seed, zlib.crc32(str(self).encode())])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            results = [self.statistic(self.scenario.draw(rng)) for _ in range(n_draws)]
        figures = []
        for measure in self.measures:
            values = np.concatenate([measure.values(result) for result in results])
            if not len(values):
                raise ValueError(f"{self} gave no value in {n_draws} draws.")
            figures.append(Figure(measure, values.mean(), len(values), n_draws))
        return figures


def _known(values):
    values = np.asarray(values, dtype=float).ravel()
    return values[~np.isnan(values)]


def _cases(name, statistic, scenarios, measures, sizes):
    scenarios = [scenarios] if isinstance(scenarios, Scenario) else scenarios
    return [Case(name, statistic, each, measures, **sizes) for each in scenarios]


def _levels(p_values):
    return [
        Measure("p <= 0.05", lambda result: _known(p_values(result)) <= 0.05, 0.07),
        Measure("p <= 0.01", lambda result: _known(p_values(result)) <= 0.01, 0.02),
    ]


def _any_discovery(found):
    return Measure("any discovery", lambda result: [np.any(found(result))], 0.1)


def rejections(name, p_values, scenarios, **sizes):
    """Judge p-values: at most 7% fall under 0.05, and 2% under 0.01. NaN is no test."""
    return _cases(name, p_values, scenarios, _levels(lambda result: result), sizes)


def discoveries(name, selected, scenarios, **sizes):
    """Judge a screen at 5%, given as booleans: at most 10% of runs find anything."""
    return _cases(name, selected, scenarios, [_any_discovery(np.asarray)], sizes)


def screen(name, table, scenarios, **sizes):
    """Judge a table both ways: by its ``p_value`` and by its ``p_adjusted``."""
    measures = [
        *_levels(lambda result: result["p_value"]),
        _any_discovery(lambda result: _known(result["p_adjusted"]) <= 0.05),
    ]
    return _cases(name, table, scenarios, measures, sizes)


def coverage(name, interval, scenarios, **sizes):
    """Judge 95% intervals, given as ``(low, high, truth)``: 92% hold the truth."""

    def covered(result):
        low, high, truth = (
            np.asarray(each, dtype=float) for each in np.broadcast_arrays(*result)
        )
        known = ~(np.isnan(low) | np.isnan(high))
        return ((low <= truth) & (truth <= high))[known].ravel()

    measure = Measure("coverage", covered, 0.92, at_most=False)
    return _cases(name, interval, scenarios, [measure], sizes)


def null_share(name, share, scenarios, *, at_most=0.05, **sizes):
    """Judge the share of variance that is credited to noise, by its mean."""
    measure = Measure("share of variance", _known, at_most, is_rate=False)
    return _cases(name, share, scenarios, [measure], sizes)


def power(name, found, scenarios, *, at_least, **sizes):
    """Judge how often planted signal is found, given as booleans."""
    measure = Measure("power", _known, at_least, at_most=False)
    return _cases(name, found, scenarios, [measure], sizes)
