"""The v-tests of MFA and MCA, gene sets on MFA's axes, and ICA's error bars."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from sklearn_omics import datasets, decomposition
from tests.calibration import nulls
from tests.calibration.judges import coverage, null_share, power, rejections, screen
from tests.decomposition import recovery


def classes(study):
    """Return the study's classes as text; a simulated one has rare classes too."""
    columns = study.clinical.columns.intersection(["label", "subtype", "rare"])
    return "class " + study.clinical[columns].astype(str)


def mfa_v_tests(study, weights=None):
    mfa = decomposition.MultipleFactorAnalysis(3).fit(study.X, sample_weight=weights)
    added = {"clin": classes(study)}
    tables = mfa.tables(study.X, supplementary=added, sample_weight=weights)
    return 2 * norm.sf(tables.category_v_tests.abs())


def mca_v_tests(study, weights=None):
    values = study.X.to_numpy()
    z_scores = (values - np.nanmean(values, 0)) / (np.nanstd(values, 0) + 1e-9)
    states = pd.DataFrame(np.sign(z_scores.round()), study.X.index, study.X.columns)
    mca = decomposition.MCASupplementary(3).fit(states, sample_weight=weights)
    tables = mca.tables(states, supplementary=classes(study), sample_weight=weights)
    return 2 * norm.sf(tables.supplementary_v_tests.abs())


def of_rare_class(v_tests):
    """Keep the tests of the last category, which three patients in a hundred have."""
    return lambda study: v_tests(study)[-1]


def weighted(v_tests):
    return lambda study: v_tests(study, study.rng.lognormal(1, 0.7, len(study.X)))


def gene_sets(study):
    """Test random sets of the first block's genes on the first axis."""
    genes = study.block(study.X.columns[0].partition(":")[0]).columns
    sets = {f"set{n}": study.rng.choice(genes, 10, replace=False) for n in range(20)}
    mfa = decomposition.MultipleFactorAnalysis(1).fit(study.X)
    table = mfa.project_gene_sets(study.X, sets, random_state=study.seed)
    return {"p_value": table["mfa0_p_value"], "p_adjusted": table["mfa0_p_adjusted"]}


def signatures(name, **options):
    def draw(rng):
        seed = int(rng.integers(2**31))
        return datasets.make_independent_signatures(random_state=seed, **options)

    return nulls.Scenario(name, draw)


def ica(data):
    return decomposition.EnsembleICA(random_state=0).fit(data.X)


def sure_members_found(data):
    """Say which large planted loadings have an interval that excludes zero."""
    low, high, truth = recovery.loading_intervals(ica(data), data)
    return ((low > 0) | (high < 0))[np.abs(truth) > 2]


def with_absent_block(rng):
    X, _ = recovery.one_factor_in_three_blocks(rng)
    X.iloc[:140, 200:] = np.nan
    return X


def second_axis(X):
    return decomposition.MultipleFactorAnalysis(2).fit(X).explained_variance_ratio_[1]


def with_planted_class(rng):
    X, factor = recovery.one_factor_in_three_blocks(rng, 100, 20)
    label = np.where(0.4 * factor + rng.standard_normal(100) > 0, "a", "b")
    return nulls.Study(X, pd.DataFrame({"label": label}), rng)


def planted_class_found(study):
    return mfa_v_tests(study)[0, 0] < 0.05


SEVERAL_BLOCKS = [
    *(scenario for scenario in nulls.SIMULATED if scenario is not nulls.RARE),
    nulls.simulated(
        "rare binaries", blocks={"expr": (nulls.gaussian, 60), "mut": (nulls.rare, 60)}
    ),
    nulls.LIVER,
    nulls.BREAST,
    nulls.ADRENAL,
]
SIGNATURES = [
    signatures("sparse signatures"),
    signatures("correlated amounts", correlation=0.6),
    signatures("strong noise", noise=2),
    signatures("Laplace signatures", sources="laplace"),
]
PLANTED_CLASS = nulls.Scenario("a class along the axis", with_planted_class)
ONE_FACTOR = nulls.Scenario("one factor, a block absent in 70%", with_absent_block)
MANY = {"draws": 200, "quick": 3}

CASES = [
    *rejections("MFA v-test", mfa_v_tests, SEVERAL_BLOCKS, **MANY),
    *rejections("MFA v-test, weighted", weighted(mfa_v_tests), nulls.GAUSSIAN, **MANY),
    *power("MFA v-test", planted_class_found, PLANTED_CLASS, at_least=0.7, draws=200),
    *rejections("MCA v-test", mca_v_tests, SEVERAL_BLOCKS, **MANY),
    *rejections("MCA v-test, weighted", weighted(mca_v_tests), nulls.GAUSSIAN, **MANY),
    *rejections(
        "MCA v-test, a rare class",
        of_rare_class(mca_v_tests),
        nulls.RARE,
        draws=600,
        quick=3,
    ),
    *screen("project_gene_sets", gene_sets, SEVERAL_BLOCKS, draws=100, quick=2),
    *null_share(
        "MFA's second axis", second_axis, ONE_FACTOR, at_most=0.03, draws=50, quick=1
    ),
    *coverage(
        "ICA loadings that are not zero",
        lambda data: recovery.loading_intervals(ica(data), data),
        SIGNATURES,
        draws=10,
        quick=1,
    ),
    *coverage(
        "ICA amounts",
        lambda data: recovery.amount_intervals(ica(data), data),
        SIGNATURES,
        draws=10,
        quick=1,
    ),
    *power(
        "ICA loadings",
        sure_members_found,
        SIGNATURES[0],
        at_least=0.9,
        draws=10,
        quick=1,
    ),
]
