"""The tests and intervals of Cox regression."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from sklearn_omics import survival
from tests.calibration import nulls
from tests.calibration.judges import coverage, power, rejections

HARD = [nulls.RARE, nulls.TIES, nulls.REPEATED]
OTHERS = [
    nulls.GAUSSIAN,
    nulls.SMALL,
    nulls.SKEWED,
    nulls.BREAST,
    nulls.ADRENAL,
    nulls.MUTATIONS,
]


def fit(X, y):
    """Return the model, or None where it has no finite fit, and so no tests."""
    try:
        return survival.CoxRegression(0).fit(X, y)
    except ValueError:
        return None


def of_three_features(statistic):
    """Compute a statistic of ten models a study, each of three of its features."""

    def compute(study):
        values = study.X.to_numpy()
        values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
        results = []
        for columns in study.rng.permutation(values.shape[1])[:30].reshape(10, 3):
            X = values[:, columns]
            model = fit(X, study.y)
            if model is not None:
                results.append(np.asarray(statistic(model, X, study.y)))
        return np.array(results)

    return compute


def term_p_values(model, X, y):
    return model.summary()["p_value"]


def global_p_value(test):
    return lambda model, X, y: model.global_tests().loc[test, "p_value"]


def drift_p_values(rows):
    return lambda model, X, y: model.check_proportional_hazards(X, y)["p_value"][rows]


def planted(name, *, n_patients, frequency, whole_years=False, repeated=False):
    """Draw a mutation that triples the hazard, beside a feature of noise."""

    def draw(rng):
        carries = np.arange(n_patients) < frequency * n_patients
        death = rng.exponential(np.where(carries, 2, 6))
        loss = rng.exponential(6, n_patients)
        if whole_years:
            death, loss = np.ceil([death, loss])
        X = pd.DataFrame({"mutation": carries, "noise": rng.normal(size=n_patients)})
        y = np.column_stack([death <= loss, np.minimum(death, loss)])
        rows = np.arange(n_patients).repeat(2 if repeated else 1)
        model = fit(X.add_prefix("patient", axis=0).iloc[rows], y[rows])
        if model is None:
            return pd.Series(np.nan, ["ci_low", "ci_high", "p_value"])
        return model.summary().loc["mutation"]

    return nulls.Scenario(f"hazard ratio 3, {name}", draw)


RARE = planted("4 carriers in 200", n_patients=200, frequency=0.02)
COMMON = planted("20 carriers in 200", n_patients=200, frequency=0.1)
TIED = planted("heavy ties", n_patients=100, frequency=0.3, whole_years=True)
REPEATED = planted("two rows a patient", n_patients=60, frequency=0.3, repeated=True)


def meta_analysis_p_values(study):
    """Read as tests the z-scores of two cohorts, made of a study's halves."""
    half = len(study.X) // 2
    halves = {"first": slice(half), "second": slice(half, None)}
    cohorts = {name: (study.X[rows], study.y[rows]) for name, rows in halves.items()}
    return 2 * norm.sf(survival.meta_analysis(cohorts).abs())


def found(row):
    return row["p_value"] < 0.05


def on_nulls(judge, name, statistic, *, quick=0):
    """Judge a statistic on every null; the quick tests keep to the hard ones."""
    return [
        *judge(name, statistic, HARD, draws=140, quick=quick),
        *judge(name, statistic, OTHERS, draws=140, quick=0),
    ]


CASES = [
    *on_nulls(rejections, "Cox: a term", of_three_features(term_p_values), quick=5),
    *(
        case
        for test in ("likelihood_ratio", "wald", "score")
        for case in on_nulls(
            rejections,
            f"Cox: all terms, {test}",
            of_three_features(global_p_value(test)),
            quick=3,
        )
    ),
    *on_nulls(
        rejections,
        "Cox: drift of a term",
        of_three_features(drift_p_values(slice(-1))),
        quick=3,
    ),
    *on_nulls(
        rejections,
        "Cox: drift of any term",
        of_three_features(drift_p_values("global")),
    ),
    *coverage(
        "Cox: hazard ratio",
        lambda row: (row["ci_low"], row["ci_high"], 3),
        [RARE, COMMON, TIED, REPEATED],
    ),
    # Its docstring says that it is no test of rare or skewed features.
    *rejections(
        "meta_analysis: z",
        meta_analysis_p_values,
        [nulls.GAUSSIAN, nulls.TIES, nulls.REPEATED, nulls.LIVER],
        draws=50,
        quick=0,
    ),
    *power("Cox: a term", found, RARE, at_least=0.3, quick=0),
    *power("Cox: a term", found, [COMMON, TIED, REPEATED], at_least=0.75),
]
