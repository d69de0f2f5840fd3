import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sksurv.datasets import load_whas500

from sklearn_omics._core.linalg import Standardized
from sklearn_omics.interpret import signature_table
from sklearn_omics.metrics import concordance_index
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, meta_analysis
from sklearn_omics.survival._block_ridge._prior import borrow

GENES = [f"G{number}" for number in range(400)]
EFFECTS = pd.Series(np.random.default_rng(100).normal(0, 0.05, 400), GENES)


def draw(n_patients, seed):
    """Draw a cohort in which every gene matters a little."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n_patients, 400)), columns=GENES)
    time = rng.exponential(np.exp(-X @ EFFECTS))
    return X, np.column_stack([time < 2, time.clip(max=2)])


def test_z_scores_are_signed_score_tests_weighted_by_root_events():
    X, y = load_whas500()
    cohorts = {
        "a": (X[["age", "bmi"]][:300], y[:300]),
        "b": (X[["age"]][300:], y[300:]),
    }

    def weighted(name, gene):
        table, outcome = cohorts[name]
        cox = CoxRegression().fit(table[[gene]], outcome)
        statistic = cox.global_tests().loc["score", "statistic"]
        share = outcome["fstat"].sum() / y["fstat"].sum()
        return np.sign(cox.coef_[0]) * np.sqrt(share * statistic)

    assert meta_analysis(cohorts).to_dict() == pytest.approx(
        {
            "age": weighted("a", "age") + weighted("b", "age"),
            "bmi": weighted("a", "bmi"),
        }
    )


def test_covariates_units_and_second_rows_change_no_z_score(study):
    expected = meta_analysis({"a": (study.X, study.y)})
    twice = np.arange(80).repeat(2)
    X = (3 * study.X + 1).assign(**{"clin:stage": "II", "expr:flat": 1.0})
    found = meta_analysis({"a": (X.iloc[twice], study.y[twice])})
    assert found.pop("expr:flat") == 0
    assert_allclose(found, expected[found.index])


@pytest.mark.parametrize("kind", ["mutations", "unlogged"])
def test_z_scores_of_skewed_noise_are_near_normal(kind):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((150, 20_000))
    values = 1.0 * (noise > 2.2) if kind == "mutations" else np.exp(2 * noise)
    time = rng.exponential(size=150)
    y = np.column_stack([time < 0.5, time.clip(max=0.5)])
    z = meta_analysis({"a": (pd.DataFrame(values), y)})
    assert 0.02 < (z.abs() > 1.96).mean() < 0.06
    assert (z.abs() > 3.29).mean() < 0.003


def test_a_source_that_matches_next_to_nothing_is_named():
    X, y = draw(30, 0)
    other_ids = EFFECTS.rename(lambda gene: gene if gene == "G1" else gene.lower())
    prior = pd.DataFrame({"symbols": EFFECTS, "mouse": other_ids})
    with pytest.warns(UserWarning, match=r"source\(s\) 'mouse' of prior"):
        BlockRidgeCox(prior=prior).fit(X, y)
    BlockRidgeCox(prior=EFFECTS[:3]).fit(X, y)  # a short signature is meant


def test_bad_cohorts_are_named(study):
    X, y = study.X, study.y
    for cohorts, cause in [
        ([(X, y)], "must map"),
        ({"a": X}, "'a' must be a pair"),
        ({"a": (X.to_numpy(), y)}, "'a'.*column names"),
        ({"a": (X, y), "b": (X, y[1:])}, "'b'.*inconsistent"),
        ({"a": (X, y), "b": (X, y), "c": (X.add_suffix("_at"), y)}, "'c' shares no"),
    ]:
        with pytest.raises(ValueError, match=cause):
            meta_analysis(cohorts)


def test_a_training_score_is_what_the_other_samples_leave_unexplained():
    rng = np.random.default_rng(0)
    Z, z = rng.standard_normal((15, 40)), rng.standard_normal((40, 1))
    kernel = Z @ Z.T / 40
    left_out = []
    for row in range(15):
        rest = np.arange(15) != row
        system = kernel[rest][:, rest] + 1 + np.eye(14) / 2
        predicted = (kernel[row, rest] + 1) @ np.linalg.solve(system, Z[rest] @ z)
        left_out.append(Z[row] @ z - predicted)
    scores = borrow(Standardized.of(Z), kernel, np.arange(15), z).scores
    expected = (left_out - np.mean(left_out)) / np.std(left_out)
    assert_allclose(scores - scores.mean(), expected)


def test_a_good_prior_helps_and_a_useless_or_reversed_one_is_dropped():
    prior = meta_analysis({"a": draw(400, 1), "b": draw(400, 2)})
    X, y = draw(100, 3)
    X_new, y_new = draw(1000, 4)
    useless = prior.set_axis(np.roll(prior.index, 1))
    without, good, *bad = (
        concordance_index(y_new, BlockRidgeCox(prior=z).fit(X, y).predict(X_new))
        for z in (None, prior, useless, -prior)
    )
    assert good > without + 0.05
    assert min(bad) > without - 0.01


def test_a_prior_is_matched_by_name_at_any_scale():
    X, y = draw(60, 0)
    expected = BlockRidgeCox(prior=EFFECTS[:300]).fit(X, y).coef_
    absent = pd.Series({"elsewhere": 9.0, "G399": np.nan})
    prior = pd.concat([100 * EFFECTS[:300], absent])[::-1].to_frame("published")
    model = BlockRidgeCox(prior=prior).fit(X.add_prefix("expr:"), y)
    assert_allclose(model.coef_, expected, atol=1e-7)
    assert model.block_weights_.index.tolist() == ["expr", "prior"]
    assert model.block_weights_.sum() == pytest.approx(1)


def test_copies_of_a_source_count_once():
    X, y = draw(200, 0)
    one = BlockRidgeCox(prior=EFFECTS).fit(X, y)
    many = BlockRidgeCox(prior=pd.concat([EFFECTS] * 20, axis=1)).fit(X, y)
    assert many.risk_std_ == pytest.approx(one.risk_std_, rel=0.15)


def test_a_prior_that_explains_everything_leaves_the_ridge_little():
    X, y = draw(500, 0)
    without, with_it = (BlockRidgeCox(prior=z).fit(X, y) for z in (None, EFFECTS))
    assert with_it.alpha_.item() > 3 * without.alpha_.item()


def test_a_model_with_a_prior_is_linear():
    X, y = draw(60, 0)
    model = BlockRidgeCox(prior=EFFECTS).fit(X, y)
    weights = signature_table(model)["weight"].reindex(GENES)
    assert_allclose((X - X.mean()) @ weights, model.predict(X), atol=1e-10)


def test_bad_priors_say_what_to_do():
    X, y = draw(30, 0)
    both = X.add_prefix("expr:").join(X.add_prefix("cna:"))
    for table, prior, cause in [
        (both, EFFECTS, r"'expr:G0', 'cna:G0'.*add_prefix\('expr:'"),
        (X, EFFECTS.add_prefix("ENS"), "matches no omics feature"),
        (X, np.exp(EFFECTS), "hazard ratios"),
        (X, EFFECTS.reset_index(), "set_index"),
        (X, EFFECTS.to_frame().T, "Genes belong in rows"),
        (X, EFFECTS.mask(EFFECTS.index == "G1", np.inf), "infinite for 'G1'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            BlockRidgeCox(prior=prior).fit(table, y)
    with pytest.raises(TypeError, match="Series"):
        BlockRidgeCox(prior=EFFECTS.to_numpy()).fit(X, y)
    named = BlockRidgeCox(prior=EFFECTS.add_prefix("expr:", axis=0)).fit(both, y)
    assert named.block_weights_["prior"] > 0
