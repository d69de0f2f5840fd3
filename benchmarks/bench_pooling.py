"""Held-out risks on outcomes that are noise: they must read one half."""

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneOut
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from benchmarks.harness import Row
from sklearn_omics.datasets import load_cohort
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import BlockRidgeCox, CoxRegression

MODELS = {
    "BlockRidgeCox": BlockRidgeCox(blocks=1),
    "a weak ridge": CoxRegression(alpha=1),
    "Coxnet": CoxnetSurvivalAnalysis(alphas=[0.2], l1_ratio=0.5),
    "a forest": RandomSurvivalForest(20, random_state=0),
}
OVARIAN = ("ovary_gse51088", "ovary_gse8842", "ovary_gse19829")


def noise_outcome(rng, n_patients):
    death, loss = rng.exponential([[1], [2]], (2, n_patients))
    return Surv.from_arrays(death < loss, np.minimum(death, loss))


def distance_from_chance(what, scores, bound):
    error = np.std(scores, ddof=1) / np.sqrt(len(scores))
    return Row(
        f"{what}: concordance's distance from 0.5",
        abs(np.mean(scores) - 0.5),
        f"<= {bound}",
        f"{np.mean(scores):.3f} (SE {error:.3f}) over {len(scores)} cohorts",
    )


def leave_one_out_on_noise(model, seed):
    rng = np.random.default_rng([13, seed])
    X = rng.standard_normal((20, 5000))
    y = noise_outcome(rng, 20)
    risk = cross_val_risk(model, X, y, cv=LeaveOneOut(), verbose=False)
    return concordance_index(y, risk)


def with_second_rows(seed):
    rng = np.random.default_rng([14, seed])
    values = rng.standard_normal((50, 500)).repeat(2, axis=0)
    values += 0.3 * rng.standard_normal(values.shape)
    X = pd.DataFrame(values, [f"patient {row // 2}" for row in range(100)])
    y = noise_outcome(rng, 50).repeat(2)
    return concordance_index(y, cross_val_risk(BlockRidgeCox(), X, y, verbose=False))


def shuffled_within_cohorts():
    cohorts = {name: load_cohort(f"prognosis/{name}") for name in OVARIAN}
    X = pd.concat([data.expression for data in cohorts.values()], join="inner").copy()
    clinical = pd.concat({name: data.clinical for name, data in cohorts.items()})
    y = Surv.from_arrays(clinical["event"] == 1, clinical["time"])
    cohort = pd.factorize(clinical.index.get_level_values(0))[0]
    plain = []
    stratified = []
    for seed in range(40):
        order = np.lexsort((np.random.default_rng(seed).random(len(y)), cohort))
        shuffled = X.iloc[order].reset_index(drop=True)
        risk = cross_val_risk(BlockRidgeCox(), shuffled, y, verbose=False)
        plain.append(concordance_index(y, risk))
        model = BlockRidgeCox(strata="cohort")
        risk = cross_val_risk(model, shuffled.assign(cohort=cohort), y, verbose=False)
        stratified.append(concordance_index(y, risk, strata=cohort))
    what = "Three ovarian cohorts, profiles shuffled within each"
    yield Row(f"{what}, without strata: concordance", np.mean(plain))
    yield distance_from_chance(f"{what}, with strata", stratified, 0.02)


def quality():
    for name, model in MODELS.items():
        scores = [leave_one_out_on_noise(model, seed) for seed in range(400)]
        yield distance_from_chance(f"Leave-one-out, 20 x 5,000, {name}", scores, 0.015)
    scores = [with_second_rows(seed) for seed in range(200)]
    yield distance_from_chance("A second, noisy row for every patient", scores, 0.03)
    yield from shuffled_within_cohorts()
