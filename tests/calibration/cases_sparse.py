"""The sparse model: factors in noise, members in a shuffled block, and intervals."""

import numpy as np

from sklearn_omics import SparseFactorModel, datasets
from tests.calibration import nulls
from tests.calibration.judges import coverage, discoveries, null_share, power
from tests.decomposition.recovery import match


def planted(name, n_samples=100, **options):
    options = {"n_features": 400, "n_factors": 4} | options

    def draw(rng):
        seed = rng.integers(2**31)
        return datasets.make_sparse_factors(n_samples, **options, random_state=seed)

    return nulls.Scenario(name, draw)


def true_loadings(model, data):
    """Return the planted loadings in the model's order and signs; zero if unmatched."""
    ours, theirs, r = match(model.components_, data.loadings.T)
    truth = np.zeros_like(model.components_)
    truth[ours] = data.loadings.to_numpy().T[theirs] * np.sign(r)[:, None]
    return truth


def intervals(**options):
    def statistic(data):
        model = SparseFactorModel(**options, random_state=0).fit(data.X)
        members = model.members()
        factors = members["component"].str.removeprefix("sfm").astype(int)
        features = data.X.columns.get_indexer(members["feature"])
        truth = true_loadings(model, data)[factors, features]
        return members["ci_low"], members["ci_high"], truth

    return statistic


def members_found(data):
    model = SparseFactorModel().fit(data.X)
    return (model.inclusion_probability_ > 0.95)[true_loadings(model, data) != 0]


def any_factor(study):
    return SparseFactorModel().fit(study.X).n_components_ > 0


def variance_explained(study):
    return SparseFactorModel().fit(study.X).explained_variance_ratio_.sum()


def active_in(block):
    """Say whether a factor of the other blocks is called active in a shuffled one."""

    def statistic(study):
        model = SparseFactorModel(max_components=15).fit(study.X)
        members = model.members()
        inside = members["feature"].str.startswith(f"{block}:")
        counts = members.groupby(["component", inside]).size().unstack(fill_value=0)
        return (counts >= 2).sum(axis=1).to_numpy() == 2

    return statistic


def shuffled_mutations(cohort, other):
    return nulls.shuffled(cohort, [other, "mutations"], shuffle="mutations", width=300)


def rare_calls(rng, shape):
    return rng.choice([-1.0, 0.0, 1.0], shape, p=[0.004, 0.992, 0.004])


def zero_inflated(rng, shape):
    return rng.lognormal(2, 1, shape).round() * (rng.random(shape) < 0.01)


SPIKY = [
    nulls.simulated(name, n_patients=500, blocks={"cna": (kind, 300)})
    for name, kind in [
        ("rare calls, 500 patients", rare_calls),
        ("zero-inflated counts, 500 patients", zero_inflated),
        ("skewed values, 500 patients", nulls.skewed),
    ]
]
PLAIN = planted("100 patients")
CASES = [
    *discoveries(
        "sparse model, any factor",
        any_factor,
        [each for each in nulls.SIMULATED + SPIKY if each is not nulls.REPEATED],
        draws=100,
        quick=3,
    ),
    *discoveries(
        "sparse model, a factor active in a shuffled block",
        active_in("mutations"),
        [
            shuffled_mutations("cll", "drugs"),
            shuffled_mutations("adrenal_tcga", "copy_number"),
        ],
        draws=50,
        quick=1,
    ),
    *null_share(
        "sparse model, explained variance",
        variance_explained,
        [nulls.SMALL, nulls.SKEWED, nulls.ABSENT],
        at_most=0.01,
        draws=100,
        quick=3,
    ),
    *coverage(
        "sparse loadings, variational",
        intervals(),
        [PLAIN, planted("30 patients", 30), planted("30% missing", missing=0.3)],
        draws=30,
        quick=2,
    ),
    *coverage(
        "sparse loadings, variational",
        intervals(),
        planted("hard design", 251, n_features=2984, n_factors=56, difficulty="hard"),
        draws=5,
        quick=0,
    ),
    *coverage(
        "sparse loadings, Gibbs", intervals(solver="gibbs"), PLAIN, draws=10, quick=0
    ),
    *power("sparse members", members_found, PLAIN, at_least=0.7, draws=30, quick=2),
]
