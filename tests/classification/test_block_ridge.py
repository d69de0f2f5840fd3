import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_omics import join_blocks
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.classification._likelihood import MultinomialLikelihood
from sklearn_omics.datasets import make_multiomics


@parametrize_with_checks([BlockRidgeClassifier(blocks=1)])
def test_common_checks(estimator, check):
    check(estimator)


def classes_of(study, n_classes):
    return pd.qcut(study.risk, n_classes, labels=list("abcd")[:n_classes])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_derivatives_equal_finite_differences(n_classes):
    likelihood = MultinomialLikelihood(np.arange(8) % n_classes)
    point = np.random.default_rng(0).standard_normal(8 * (n_classes - 1))
    here = likelihood.expand(point)
    steps = np.eye(len(point))
    near = [likelihood.expand(point + 1e-6 * step) for step in steps]
    slopes = [(there.log_likelihood - here.log_likelihood) / 1e-6 for there in near]
    assert_allclose(here.gradient, slopes, atol=1e-5)
    information = [(here.gradient - there.gradient) / 1e-6 for there in near]
    assert_allclose(here.transposed_root(here.root(steps)), information, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_coefficients_equal_logistic_regressions_at_the_chosen_penalties(
    study, n_classes
):
    labels = classes_of(study, n_classes)
    model = BlockRidgeClassifier().fit(study.X, labels)
    scale = study.X.std(ddof=0) * np.sqrt(model.alpha_.to_numpy().repeat([60, 40]))
    # The constant has variance 10. A difference of two logits has twice that of one.
    design = ((study.X - study.X.mean()) / scale).assign(constant=np.sqrt(10))
    peer = LogisticRegression(
        C=2 if n_classes == 2 else 1, fit_intercept=False, tol=1e-10, max_iter=1000
    ).fit(design, labels)
    ours = model.coef_ * scale.to_numpy() / model.sharpness_
    assert_allclose(ours, peer.coef_[:, :-1], atol=1e-4)


def test_probabilities_are_bold_on_separable_classes_and_flat_on_noise():
    rng = np.random.default_rng(0)
    labels = np.arange(1060) % 3 == 0
    noise = rng.standard_normal((1060, 300))
    for X, most in [(noise + 0.6 * labels[:, None], 0.02), (noise, 0.66)]:
        model = BlockRidgeClassifier(1).fit(X[:60], labels[:60])
        assert log_loss(labels[60:], model.predict_proba(X[60:])) < most


def test_probabilities_are_calibrated_on_overlapping_classes():
    slopes = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((2200, 30))
        labels = 0.3 * X.sum(axis=1) > rng.logistic(1, size=2200)
        model = BlockRidgeClassifier(1).fit(X[:200], labels[:200])
        logits = model.decision_function(X[200:])[:, None]
        slopes.append(LogisticRegression().fit(logits, labels[200:]).coef_.item())
    assert 0.9 < np.mean(slopes) < 1.1


def test_class_weights_multiply_the_probabilities(study):
    labels = pd.cut(study.risk, [-9, -1, 0.5, 9], labels=list("abc"))
    plain = BlockRidgeClassifier().fit(study.X, labels).predict_proba(study.X)
    for class_weight, factors in [
        ("balanced", 1 / labels.value_counts(sort=False).to_numpy()),
        ({"b": 5}, [1, 5, 1]),
    ]:
        model = BlockRidgeClassifier(class_weight=class_weight).fit(study.X, labels)
        expected = plain * factors / (plain @ factors)[:, None]
        assert_allclose(model.predict_proba(study.X), expected)


def test_names_of_classes_and_order_of_rows_change_nothing(study):
    labels = classes_of(study, 3).astype(str)
    expected = BlockRidgeClassifier().fit(study.X, labels).predict_proba(study.X)
    renamed = labels.map({"a": 3, "b": 2, "c": 1})
    model = BlockRidgeClassifier().fit(study.X[::-1], renamed[::-1])
    assert_allclose(model.predict_proba(study.X)[:, ::-1], expected, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_covariates_gaps_and_the_linear_forms(n_classes):
    data = make_multiomics(clinical=True, missing=0.05, random_state=0)
    data.X.iloc[:20, :150] = np.nan
    noise = np.random.default_rng(0).standard_normal((100, 500))
    X = data.X.join(pd.DataFrame(noise, data.X.index).add_prefix("noise:"))
    model = BlockRidgeClassifier().fit(X, classes_of(data, n_classes))
    assert model.block_weights_.sum() == pytest.approx(1)
    assert model.block_weights_["noise"] < 0.05
    assert b"patient" not in pickle.dumps(model)
    assert X.columns[model.get_covariate_columns()].str.startswith("clin:").all()
    with pytest.raises(ValueError, match="another unit"):
        model.predict(X.assign(**{"clin:age": 365 * X["clin:age"]}))

    row = X.bfill()[:1]
    numbers = row.apply(pd.to_numeric, errors="coerce").fillna(0).to_numpy()[0]
    scores = [
        form.intercept
        + form.weights @ numbers
        + sum(effects[row.iloc[0, at]] for at, effects in form.categories.items())
        for form in model.get_linear_forms()
    ]
    assert_allclose(scores, np.ravel(model.decision_function(row)))


def test_a_patients_rows_are_one_case_within_a_class_only(study):
    labels = classes_of(study, 2)
    expected = BlockRidgeClassifier().fit(study.X, labels).coef_
    twice = np.arange(80).repeat(2)
    model = BlockRidgeClassifier().fit(study.X.iloc[twice], labels.iloc[twice])
    single_precision = {"rtol": 1e-6, "atol": 1e-7}  # in which the penalties are chosen
    assert_allclose(model.coef_, expected, **single_precision)
    pairs = labels.groupby(labels, observed=True).cumcount().map("case{}".format)
    model.fit(study.X.set_axis(pairs), labels.set_axis(pairs))
    assert_allclose(model.coef_, expected, **single_precision)


def test_a_table_in_which_nothing_varies_gives_the_shares_of_the_classes():
    X = pd.DataFrame({"clin:age": np.full(10, 60.0)})
    model = BlockRidgeClassifier().fit(X, np.arange(10) < 3)
    assert_allclose(model.predict_proba(X[:1]), [[0.7, 0.3]])


def test_bad_labels_say_what_is_wrong(study):
    labels = classes_of(study, 2).astype(str)
    for y, cause in [
        (labels[::-1], "same order"),
        (labels.add_prefix("other "), "not the same samples"),
        (labels.replace("b", "a"), "one class"),
        (labels.mask(labels.index == "patient3"), "'patient3' have no class"),
        (study.risk, "continuous"),
        (study.y, "BlockRidgeCox"),
        (labels[1:], "inconsistent"),
    ]:
        with pytest.raises(ValueError, match=cause):
            BlockRidgeClassifier().fit(study.X, y)
    with pytest.raises(ValueError, match="same order"):
        BlockRidgeClassifier().fit(study.X, labels).score(study.X, labels[::-1])
    with pytest.raises(ValueError, match="blocks=1"):
        BlockRidgeClassifier().fit(study.X.to_numpy(), labels)
    for class_weight in ("equal", {"A": 2}, {"a": 0}):
        with pytest.raises(ValueError, match="class_weight"):
            BlockRidgeClassifier(class_weight=class_weight).fit(study.X, labels)


def test_it_finds_breast_subtypes_without_the_proteins(cohort):
    data = cohort("breast_diablo")
    X = join_blocks({name: data[name] for name in ("expression", "mirna", "protein")})
    labels, train = data.clinical["subtype"], data.clinical["split"] == "train"
    model = BlockRidgeClassifier(class_weight="balanced").fit(X[train], labels[train])
    predicted = model.predict(X[~train])
    assert balanced_accuracy_score(labels[~train], predicted) >= 0.96
    assert_array_equal(model.predict(X[~train][:1]), predicted[:1])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_summary_gives_each_class_its_odds_ratios(study, n_classes):
    X = study.X.assign(**{"clin:sex": np.resize(["f", "m"], 80)})
    model = BlockRidgeClassifier().fit(X, classes_of(study, n_classes))
    summary = model.summary()
    assert len(summary) == model.coef_.size
    last = summary[summary["class"] == model.classes_[-1]]
    assert_allclose(last["odds_ratio"], np.exp(model.coef_[-1]))
    assert_allclose(last["coef_per_sd"], last["coef"] * [*study.X.std(ddof=0), 0.5])
    assert last["reference"].dropna().to_dict() == {"clin:sex=m": "f"}
