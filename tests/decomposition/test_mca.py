import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_omics import MCASupplementary, join_blocks
from sklearn_omics.datasets import load_cohort, make_amplicons
from sklearn_omics.datasets._multiomics import simulate_survival
from sklearn_omics.feature_selection import SelectCisCorrelated
from sklearn_omics.interpret import (
    genes_for_state,
    over_representation,
    ranked_enrichment,
    variance_explained,
)
from sklearn_omics.preprocessing import (
    CircularBinarySegmentation,
    CohortAligner,
    CopyNumberDiscretizer,
    FoldChangeDiscretizer,
)
from sklearn_omics.survival import CoxRegression
from tests.contract import Contract
from tests.decomposition.factominer import largest_errors, read
from tests.decomposition.recovery import one_factor_in_three_blocks

CASES = ["indicator", "burt", "adjusted", "missing_weighted"]


class TestContract(Contract):
    estimator = MCASupplementary(2)
    continuous = False


def mca_error(case, reference):
    """Return the largest difference from the tables of FactoMineR or ca."""
    folder = reference / "reference/mca"
    X = read(folder, "input").set_index("sample")
    fitted, weights = X.pop("held_out") == 0, None
    X["age"] = X["age"].fillna(X["age"].mean())
    if case == "missing_weighted":
        X, weights = X[fitted], 1 + np.arange(179) % 3 / 2
        rows, columns = 1 + np.indices(X.shape)
        X, fitted = (
            X.mask((columns <= 200) & ((rows + 3 * columns) % 101 == 0)),
            slice(None),
        )
    method = case.replace("missing_weighted", "indicator")
    mca = MCASupplementary(
        supplementary=["pam50", "tp53", "stage", "age"], method=method
    )
    tables = mca.fit(X[fitted], sample_weight=weights).tables(
        X[fitted], sample_weight=weights
    )
    every_row, expected = mca.tables(X), read(folder, f"{case}_axes")
    expected["name"] = expected["name"].str.replace(r"\.NA$", "=NA", regex=True)
    # FactoMineR's Burt v-tests are no z-scores; ours are.
    shrunk = mca.eigenvalues_**0.25 if case == "burt" else 1
    ours = {
        **{f"{kind}$coord": every_row.row_coordinates for kind in ("ind", "ind.sup")},
        **{f"{kind}$cos2": every_row.row_cos2 for kind in ("ind", "ind.sup")},
        "ind$contrib": tables.row_contributions,
        "var$coord": mca.category_coordinates_,
        "var$contrib": tables.category_contributions,
        "var$cos2": tables.category_cos2,
        "var$v.test": tables.category_v_tests * shrunk,
        "var$eta2": tables.eta2,
        "quali.sup$coord": mca.supplementary_coordinates_,
        "quali.sup$cos2": tables.supplementary_cos2,
        "quali.sup$v.test": tables.supplementary_v_tests * shrunk,
        "quali.sup$eta2": tables.supplementary_eta2,
        "quanti.sup$coord": mca.supplementary_correlations_,
    }
    spectrum = read(folder, f"{case}_eigenvalues")
    shares = mca.explained_variance_ratio_ * (1 if case == "adjusted" else 100)
    if case == "adjusted":
        rows = expected[expected["output"] == "rowpcoord"].filter(like="dim")
        signs = np.sign((rows.to_numpy() * tables.row_coordinates).sum())
        ours = {
            "rowpcoord": tables.row_coordinates * signs,
            "colpcoord": tables.category_coordinates * signs,
            "colcoord": tables.category_coordinates * signs / np.sqrt(mca.eigenvalues_),
            "colpcoord.sup": tables.supplementary_coordinates * signs,
        }
    return np.max(
        [
            *largest_errors(expected, ours).values(),
            np.abs(mca.spectrum_[: len(spectrum)] - spectrum["eigenvalue"]).max(),
            np.abs(shares - spectrum.iloc[:5, 2]).max(),
        ]
    )


def basal_phi(seed):
    """Rank gene states on half of breast_tcga; return their mean phi in the other."""
    data = load_cohort("breast_tcga")
    X = join_blocks(
        {
            "expr": data.expression,
            "cna": data.copy_number,
            "clin": data.clinical[["pam50"]],
        }
    )
    X = X.dropna(axis=1, thresh=190).sample(frac=1, random_state=seed)
    steps = FoldChangeDiscretizer(block="expr"), CopyNumberDiscretizer(block="cna")
    model = make_pipeline(*steps, MCASupplementary(supplementary="clin")).fit(X[:99])
    top, other = (
        genes_for_state(model, "pam50=Basal")[:100],
        model[:-1].transform(X[99:]),
    )
    indicators = other[top["feature"]] == top["value"].to_numpy(float)
    return np.mean(
        [
            np.corrcoef(column, other["clin:pam50"] == "Basal")[0, 1]
            for column in indicators.to_numpy().T
        ]
    )


@pytest.mark.parametrize("case", CASES)
def test_every_table_equals_the_reference(case, reference):
    assert mca_error(case, reference) < 1e-8


def test_ranked_states_replicate(reference):
    assert basal_phi(0) > 0.45


@given(n_samples=st.integers(4, 60), width=st.integers(2, 12), seed=st.integers(0, 999))
def test_it_equals_the_svd_of_the_indicator_matrix(n_samples, width, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice([-1, 0, 0.5, 300, np.nan], (n_samples, width)))
    X[0] = np.arange(n_samples) % 3
    indicators = pd.get_dummies(X.astype(str).fillna("nan")).to_numpy(float)
    shares = indicators.mean(axis=0)
    singular_values = np.linalg.svdvals(
        (indicators - shares) / np.sqrt(n_samples * width * shares)
    )
    mca = MCASupplementary().fit(X)
    assert_allclose(
        mca.spectrum_, singular_values[: len(mca.spectrum_)] ** 2, atol=1e-10
    )
    assert_allclose(mca.transform(X).var(axis=0), mca.eigenvalues_, atol=1e-10)


@pytest.fixture
def states():
    rng = np.random.default_rng(0)
    values = np.sign(
        (rng.standard_normal((40, 1)) + rng.standard_normal((40, 30))).round()
    ).astype(int)
    return (
        pd.DataFrame(values)
        .add_prefix("g")
        .assign(grade=np.where(values[:, 0] > 0, "high", "low"))
    )


def test_categories_match_by_value(states):
    mca = MCASupplementary(supplementary="grade").fit(states)
    genes, expected = states.drop(columns="grade"), mca.transform(states)
    for kind in (float, str, "category", "Int8"):
        assert_allclose(mca.project(genes.astype(kind)[:3]), expected[:3])
        assert_allclose(
            MCASupplementary().fit(genes.astype(kind)).transform(genes), expected
        )
    words = genes.replace({-1: "a loss", 0: "neutral", 1: "z gain"})
    assert_allclose(MCASupplementary().fit(words).transform(words[:2]), expected[:2])


@pytest.mark.filterwarnings("error")
def test_unseen_states_count_for_nothing(states):
    genes = states.drop(columns="grade")
    mca = MCASupplementary().fit(genes)
    standard = mca.category_coordinates_ / np.sqrt(mca.eigenvalues_)
    expected = (
        mca.transform(genes[:1])
        - standard.loc[f"g0={genes.iloc[0, 0]}"].to_numpy() / 30
    )
    assert_allclose(mca.transform(genes[:1].assign(g0=2)), expected)
    with pytest.raises(ValueError, match="no category of training"):
        mca.transform(genes + 0.123)


def test_another_coding_or_spelling_draws_a_warning(states):
    mca = MCASupplementary().fit(states)
    with pytest.warns(UserWarning, match="'g1=2'"):
        mca.transform(states.replace({f"g{n}": {1: 2} for n in range(1, 10)}))
    with pytest.warns(UserWarning, match="'grade=High'"):
        mca.transform(states[:1].assign(grade="High"))
    with pytest.warns(UserWarning, match="'grade=G3'"):
        mca.transform(states.assign(grade="G3"))


def test_who_lacks_a_block_is_no_axis():
    X, factor = one_factor_in_three_blocks()
    X = np.sign(X.round())
    complete = MCASupplementary(2).fit(X)
    X.iloc[:140, 200:] = np.nan
    mca = MCASupplementary(2).fit(X)
    scores = mca.transform(X)
    assert abs(np.corrcoef(scores[:, 0], factor)[0, 1]) > 0.95
    assert mca.eigenvalues_[1] < 1.1 * complete.eigenvalues_[1]
    assert "NA" not in mca.categories_["value"].tolist()
    assert_allclose(mca.tables(X).category_contributions.sum(), 100, rtol=1e-5)
    r2 = variance_explained(mca, X).query("component == 'mca0'")["r2"]
    assert np.ptp(r2) < 0.05


def test_absent_columns_do_not_join_the_missing_category(states):
    genes = states.drop(columns="grade").astype(float)
    genes.iloc[0, :15] = np.where(np.arange(15) < 3, np.nan, genes.iloc[0, :15])
    mca = MCASupplementary(1).fit(genes)
    with pytest.warns(UserWarning, match="coverage"):
        assert (
            np.abs(mca.project(genes.iloc[1:, 5:]) - mca.transform(genes[1:])).mean(
                axis=None
            )
            < 0.1
        )


@pytest.mark.parametrize("values", [np.linspace(0, 1, 40), np.arange(40)])
def test_a_continuous_column_is_refused(states, values):
    with pytest.raises(
        ValueError, match=r"'age' look continuous.*FoldChangeDiscretizer"
    ):
        MCASupplementary().fit(states.assign(age=values))


def test_variables_added_later_equal_those_fitted(states):
    X = states.assign(age=np.arange(40.0))
    mca, genes = MCASupplementary(supplementary=["grade", "age"]).fit(X), X.iloc[:, :30]
    later = (
        MCASupplementary().fit(genes).tables(genes, supplementary=X[["grade", "age"]])
    )
    assert_allclose(later.supplementary_coordinates, mca.supplementary_coordinates_)
    assert_allclose(later.supplementary_correlations, mca.supplementary_correlations_)


def test_with_every_axis_the_score_is_phi(states):
    mca = MCASupplementary(39, supplementary="grade").fit(states)
    table = genes_for_state(mca, "grade=high")
    phi = [
        np.corrcoef(states[row.feature] == row.value, states["grade"] == "high")[0, 1]
        for row in table.itertuples()
    ]
    assert_allclose(table["score"], phi, atol=1e-9)
    assert genes_for_state(mca, "grade=high", max_angle=1e-3)["state"].tolist() == [
        "g0=1"
    ]
    sets = {"first": table["gene"].unique()[:6]}
    assert (
        over_representation(table["gene"][:5], sets, universe=states)["p_value"][0]
        < 0.01
    )
    by_feature = genes_for_state(mca, "grade=high", per="feature").set_index("feature")[
        "score"
    ]
    assert ranked_enrichment(by_feature, sets)["score"][0] > 0.5
    with pytest.raises(ValueError, match="Did you mean 'grade=high'"):
        genes_for_state(mca, "grade=High")


@pytest.mark.filterwarnings("error:These categories")
def test_the_papers_flow_is_one_tunable_pipeline():
    data = make_amplicons(45, n_features=300, noise=0.05, random_state=0)
    X = data.X.assign(**{"clin:type": data.carriers.map({True: "a", False: "b"})})
    y = simulate_survival(2.0 * data.carriers.to_numpy(), 0.2, np.random.default_rng(0))
    model = make_pipeline(
        CohortAligner(),
        CircularBinarySegmentation(data.positions, block="cna"),
        SelectCisCorrelated(),
        FoldChangeDiscretizer(block="expr"),
        CopyNumberDiscretizer(block="cna"),
        MCASupplementary(1, supplementary="clin"),
        CoxRegression(),
    )
    search = GridSearchCV(
        model, {"selectciscorrelated__k": [20, 50]}, cv=3, error_score="raise"
    ).fit(X, y)
    assert np.corrcoef(search.predict(X), data.carriers)[0, 1] > 0.9
    assert set(genes_for_state(search, "type=a")["gene"][:20]) < set(data.genes)


def test_v_tests_on_other_samples_use_their_own_centre(states):
    mca = MCASupplementary(1).fit(states.drop(columns="grade"))
    high = states[mca.project(states)["mca0"] > 0]
    classes = pd.Series(np.arange(len(high)) % 2, high.index, name="side").astype(
        "category"
    )
    v_tests = mca.tables(high, supplementary=classes).supplementary_v_tests["mca0"]
    expected = mca.project(high)["mca0"].corr(classes.astype(int)) * np.sqrt(
        len(high) - 1
    )
    assert_allclose(v_tests, [-expected, expected])


@pytest.mark.parametrize("size", [1, 2, 4])
def test_v_tests_of_tiny_categories_hold_their_level_on_a_skewed_axis(size):
    rng = np.random.default_rng(0)
    burden = 0.02 * rng.lognormal(size=(200, 1))
    X = (rng.random((200, 100)) < burden).astype(int)
    # Each column deals out 40 categories of one size, and one of everyone else.
    labels = np.minimum(np.arange(200) // size, 40)
    groups = pd.DataFrame(rng.permuted([labels] * 80, axis=1).T)
    mca = MCASupplementary(1).fit(X)
    tables = mca.tables(X, supplementary=groups.astype("category"))
    tiny = ~tables.supplementary_v_tests.index.str.endswith("=40")
    tests = tables.supplementary_v_tests["mca0"][tiny].abs()
    plain = tables.supplementary_coordinates["mca0"][tiny].abs()
    plain *= np.sqrt(size * 199 / (200 - size))
    assert (plain > 2.576).mean() > 0.018
    assert 0.003 < (tests > 2.576).mean() < 0.013
    assert (tests <= plain + 1e-9).all()


@pytest.mark.parametrize("size", [2, 4, 7, 12])
def test_v_tests_on_a_heavy_tailed_axis_follow_the_permutations(size):
    rng = np.random.default_rng(0)
    X = (rng.random((24, 60)) < 0.05).astype(int)
    X[0] = 1
    mca = MCASupplementary(1).fit(X)
    scores = stats.zscore(mca.transform(X)[:, 0])
    dealt = rng.permuted([np.arange(24) < size] * 20_000, axis=1)
    sums = np.abs(dealt @ scores)
    chosen = sums.argsort()[[-2000, -1000, -200]]
    true = stats.norm.isf((sums >= sums[chosen, None]).mean(axis=1) / 2)
    plain = sums[chosen] / np.sqrt(size * (24 - size) / 23)
    groups = pd.DataFrame(np.where(dealt[chosen].T, "in", "out"))
    tests = mca.tables(X, supplementary=groups).supplementary_v_tests["mca0"]
    assert_allclose(tests.iloc[::2].abs(), np.minimum(plain, true), atol=0.25)


def test_one_patient_is_no_more_significant_than_its_rank():
    rng = np.random.default_rng(0)
    X = (rng.random((100, 60)) < 0.05).astype(int)
    X[0] = 1
    label = pd.Series(["outlier"] + ["other"] * 99, name="kind")
    tests = MCASupplementary(1).fit(X).tables(X, supplementary=label)
    assert_allclose(tests.supplementary_v_tests.abs(), 2.5758, atol=1e-4)  # p = 1/100


def test_adjusted_shares_follow_their_formulas():
    rng = np.random.default_rng(0)
    states = (rng.normal(size=(80, 1)) + rng.normal(size=(80, 6))).round().clip(-1, 1)
    mca = MCASupplementary(1).fit(states)
    adjusted = (6 / 5 * np.maximum(mca.spectrum_ - 1 / 6, 0)) ** 2
    between = 6 / 5 * (np.square(mca.spectrum_).sum() - (18 - 6) / 6**2)
    assert_allclose(mca.benzecri_ratio_, adjusted[0] / adjusted.sum())
    assert_allclose(mca.greenacre_ratio_, adjusted[0] / between)
