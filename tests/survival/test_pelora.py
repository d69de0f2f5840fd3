import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.model_selection import GridSearchCV

from sklearn_omics.datasets import load_cohort, make_multiomics
from sklearn_omics.metrics import concordance_index, concordance_scorer
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import Pelora

CASES = ["default", "flip_cor", "flip_none", "clinical"]


def supclust_case(reference, case):
    """Fit one case of the reference; return it, its table and what supclust found."""
    expected = json.loads(
        (reference / "reference/survival/pelora_leukemia.json").read_text()
    )[case]
    data, arguments = load_cohort("leukemia_supclust"), expected["arguments"]
    X, y, rows = (
        data.expression.to_numpy(),
        data.clinical["y"].to_numpy(),
        np.arange(38),
    )
    model = Pelora(arguments["noc"], alpha=arguments["lambda"], flip=arguments["flip"])
    if case == "clinical":
        X = np.column_stack([X, y + 0.05 * np.sin(rows), rows % 3])
        model.set_params(clinical=[250, 251])
    return model.fit(X, y), X, expected


def same_groups(model, expected):
    ours = [
        (a.tolist(), b.tolist())
        for a, b in zip(model.groups_, model.signs_, strict=True)
    ]
    return ours == [
        (
            (np.ravel(one["columns"]) + 250 * (one["kind"] == "clinical")).tolist(),
            np.ravel(one.get("signs", 1)).tolist(),
        )
        for one in expected["predictors"]
    ]


@pytest.mark.parametrize("case", CASES)
def test_it_equals_supclust(reference, case):
    model, X, expected = supclust_case(reference, case)
    assert same_groups(model, expected)
    for ours, theirs in zip(model.criteria_, expected["predictors"], strict=True):
        assert_allclose(ours, theirs["criterion"], atol=1e-9)
    assert_allclose([*model.intercept_, *model.coef_[0]], expected["coef"], atol=1e-8)
    assert_allclose(
        model.predict_proba(X)[:, 1], expected["train_probability"], atol=1e-9
    )


def test_coefficients_are_two_newton_steps(study):
    y = (study.risk > 0).to_numpy()
    model = Pelora(3).fit(study.X, y)
    design = np.column_stack([np.ones(80), model.transform(study.X)])
    penalty = np.diag(80 / 32 * design.var(axis=0, ddof=1))
    coef = np.array([np.log(y.mean() / (1 - y.mean())), 0, 0, 0])
    for _ in range(2):
        p = expit(design @ coef)
        coef += np.linalg.solve(
            design.T * p * (1 - p) @ design + penalty, (y - p) @ design - penalty @ coef
        )
    assert_allclose([*model.intercept_, *model.coef_[0]], coef, atol=1e-10)


def test_new_rows_get_the_training_scale(study):
    model, moved = Pelora(2).fit(study.X, study.risk > 0), 3 * study.X + 5
    assert_allclose(
        Pelora(2).fit(moved, study.risk > 0).transform(moved[:1]),
        model.transform(study.X)[:1],
    )


def test_a_horizon_leaves_out_the_early_censored(study):
    known = study.y["event"] | (study.y["time"] > 500)
    direct = Pelora(2).fit(study.X[known], study.y["time"][known] <= 500)
    assert_allclose(Pelora(2, horizon=500).fit(study.X, study.y).coef_, direct.coef_)
    with pytest.raises(ValueError, match="horizon="):
        Pelora().fit(study.X, study.y)
    with pytest.raises(ValueError, match="known not to"):
        Pelora(horizon=1e9).fit(study.X, study.y)


def test_it_can_be_searched_and_gives_risks(study):
    search = GridSearchCV(
        Pelora(horizon="median"), {"n_groups": [1, 2]}, cv=3, error_score="raise"
    )
    assert (
        concordance_index(study.y, cross_val_risk(search, study.X, study.y, cv=3)) > 0.6
    )


def test_a_telling_covariate_is_used_once_under_its_name():
    X = make_multiomics(clinical=True, missing=0.05, random_state=0).X
    y = X["clin:stage"] == "III"
    model = Pelora(3, clinical="clin").fit(X, y)
    assert model.get_feature_names_out().tolist().count("clin:stage=III") == 1
    assert X.columns[model.groups_[0]].tolist() == ["clin:stage"]
    assert_array_equal(model.predict(X), y)


def test_with_a_horizon_its_risk_is_the_log_odds(study):
    model = Pelora(2, horizon="median").fit(study.X, study.y)
    expected = concordance_index(study.y, model.decision_function(study.X))
    assert concordance_scorer(model, study.X, study.y) == expected


def test_its_linear_form_is_its_decision_function():
    data = make_multiomics(clinical=True, random_state=0)
    X = data.X.drop(columns="clin:stage")
    model = Pelora(3).fit(X, X["clin:age"] + 5 * data.risk > 60)
    assert model.is_clinical_.any()
    [form] = model.get_linear_forms()
    assert_allclose(X @ form.weights + form.intercept, model.decision_function(X))
