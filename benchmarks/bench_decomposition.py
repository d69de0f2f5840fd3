"""The decompositions with gaps, absent blocks and wild samples."""

import numpy as np
from sklearn.model_selection import ShuffleSplit

from benchmarks.harness import Row
from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    join_blocks,
)
from sklearn_omics.datasets import load_cohort
from sklearn_omics.interpret import variance_explained
from tests.decomposition.recovery import one_factor_in_three_blocks
from tests.decomposition.test_shaving import WILD, recall

BLOCKS = {
    "breast_diablo": ["expression", "mirna", "protein"],
    "breast_jive": ["expression", "methylation", "mirna", "mutations"],
    "melanoma_tcga": ["expression", "copy_number"],
    "liver_tcga": ["expression", "copy_number"],
    "breast_tcga": ["expression", "copy_number"],
    "breast_pollack": ["expression", "cgh"],
}
DECOMPOSITIONS = [
    MultipleFactorAnalysis(),
    MCASupplementary(),
    WaveletGSVDShaving(),
    EnsembleICA(random_state=0),
    SparseFactorModel(random_state=0),
]


def joined(name):
    data = load_cohort(name)
    return join_blocks({block: data[block] for block in BLOCKS[name]})


def gap_errors(model, X, n_splits=20):
    """Give each split's relative score error with 10% gaps: ours, and mean filling's.

    Only the held-out rows that are complete count. States are filled with their median.
    """
    is_mca = isinstance(model, MCASupplementary)
    if is_mca:
        X = np.sign(((X - X.mean()) / X.std() / 2).round())
    rng = np.random.default_rng(1000)
    errors = []
    for train, test in ShuffleSplit(n_splits, test_size=0.2, random_state=1000).split(
        X
    ):
        training = X.iloc[train]
        new = X.iloc[test]
        new = new[new.notna().all(axis=1)]
        complete = model.fit(training).transform(new)
        gaps = rng.random(new.shape) < 0.1
        typical = training.median().round() if is_mca else training.mean()
        filled = new.mask(gaps, np.broadcast_to(typical, new.shape))
        errors.append(
            [
                np.square(model.transform(rows) - complete).sum()
                / np.square(complete).sum()
                for rows in (new.mask(gaps), filled)
            ]
        )
    return np.array(errors).T


def gap_row(name, model):
    ours, filled = gap_errors(model, joined(name))
    return Row(
        f"10% gaps, {name}, {type(model).__name__}: error over mean filling's, "
        "worst of 20 splits",
        (ours / filled).max(),
        "<= 1",
        f"mean error {ours.mean():.2g}; mean filling {filled.mean():.2g}",
    )


def gaps():
    for model in DECOMPOSITIONS:
        for name in ("breast_diablo", "breast_jive", "melanoma_tcga"):
            yield gap_row(name, model)


def absent_block():
    shares = []
    spreads = []
    for seed in range(1000, 1020):
        X, _ = one_factor_in_three_blocks(seed)
        X.iloc[:140, 200:] = np.nan
        mfa = MultipleFactorAnalysis(2).fit(X)
        shares.append(mfa.explained_variance_ratio_[1])
        r2 = variance_explained(mfa, X).query("component == 'mfa0'")["r2"]
        spreads.append(np.ptp(r2))
    what = "MFA, a block absent in 70%, 20 cohorts"
    yield Row(f"{what}: largest share of a false axis", max(shares), "<= 0.03")
    yield Row(
        f"{what}: mean range of equal blocks' R²",
        np.mean(spreads),
        "<= 0.05",
        "the incomplete block's R² rests on 60 patients",
    )


def angles():
    for name in ("liver_tcga", "breast_tcga", "melanoma_tcga", "breast_pollack"):
        X = joined(name)
        zero, highest, lowest = (
            WaveletGSVDShaving(angle=angle).fit(X).angles_[0]
            for angle in ("zero", "max", "min")
        )
        yield Row(
            f'Shaving, {name}: final distance from zero with angle="zero"',
            abs(zero),
            f"<= {min(0.3, abs(highest), abs(lowest)):.2g}",
            f'"max" ends at {highest:.2f}, "min" at {lowest:.2f}',
        )


def amplicons():
    seeds = range(1000, 1400)
    plain = recall(seeds[:100], denoise=False)
    for block, ours, without, least in zip(
        ("expression", "copy number"), recall(seeds), plain, (0.9, 0.95), strict=True
    ):
        yield Row(
            f"Shaving: recall of amplicons in {block}, 400 cohorts",
            ours,
            f">= {least}",
            f"without wavelets {without:.2f}",
        )
    for n_samples in (14, 20):
        clean = recall(seeds[:60], n_samples=n_samples)
        lost = {
            wild: (clean - recall(seeds[:60], n_samples=n_samples, wild=wild)).max()
            for wild in WILD
        }
        yield Row(
            f"Shaving: most recall lost to one wild sample of {n_samples}, 60 cohorts",
            max(lost.values()),
            "<= 0.1",
            ", ".join(f"{wild} {value:.2f}" for wild, value in lost.items()),
        )


def quality():
    yield from absent_block()
    yield from angles()
    yield from amplicons()
    yield from gaps()
