import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneOut

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.datasets._multiomics import simulate_survival
from sklearn_omics.metrics import survival_calibration
from sklearn_omics.survival import CoxRegression


def draw(n_samples, seed, slope=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_samples, 2))
    return X, simulate_survival(shift + slope * X @ [0.8, -0.5], 0.3, rng)


def coverage(seeds):
    """Return how often the slope's and the ratio's intervals hold one."""
    model, covered = CoxRegression().fit(*draw(20_000, 0)), []
    for seed in seeds:
        summary = survival_calibration(model, *draw(200, seed), time=500).summary
        covered.append((summary["ci_low"] < 1) & (summary["ci_high"] > 1))
    return np.mean(covered, axis=0)[[0, 3]]


def test_intervals_cover_a_true_model():
    assert (coverage(range(1, 151)) >= 0.92).all()


def test_faults_show_in_slope_and_ratio():
    search = GridSearchCV(CoxRegression(), {"alpha": [0, 1]}, cv=2).fit(*draw(5000, 0))
    weaker = survival_calibration(search, *draw(5000, 1, slope=0.5), time=500)
    assert weaker.summary.loc["slope", "estimate"] == pytest.approx(0.5, abs=0.05)
    sicker = survival_calibration(search, *draw(5000, 1, shift=0.7), time=500)
    assert sicker.summary.loc["observed_over_expected", "ci_low"] > 1.3
    assert (sicker.groups["ci_low"] > sicker.groups["expected"]).all()


def test_held_out_folds_expose_overfitting():
    data = make_multiomics(
        60, n_features={"expr": 15}, effect=0, noise=5, random_state=0
    )
    fitted = CoxRegression().fit(data.X, data.y)
    options = {"X": data.X, "y": data.y, "time": 500}
    assert survival_calibration(fitted, **options).summary.loc[
        "slope", "estimate"
    ] == pytest.approx(1)
    assert (
        survival_calibration(fitted, **options, cv=LeaveOneOut()).summary.loc[
            "slope", "ci_high"
        ]
        < 0.8
    )


def test_years_against_days_are_refused():
    X, y = draw(100, 0)
    model = CoxRegression().fit(X, y)
    y["time"] /= 365
    with pytest.raises(ValueError, match="time_scale"):
        survival_calibration(model, X, y, time=1)
