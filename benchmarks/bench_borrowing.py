"""What block ridge gains from other cohorts' z-scores, and what useless ones cost."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.harness import Row, seconds, timed
from sklearn_omics.datasets import load_cohort
from sklearn_omics.metrics import concordance_index
from sklearn_omics.survival import BlockRidgeCox, meta_analysis, survival_target

# Each cohort's cancer, as OncoLnc abbreviates it.
CANCERS = {
    "bladder_gse1827": "BLCA",
    "bladder_gse5287": "BLCA",
    "breast_gse1992": "BRCA",
    "breast_gse3143": "BRCA",
    "breast_gse4335": "BRCA",
    "ovary_gse19829": "OV",
    "ovary_gse51088": "OV",
    "ovary_gse8842": "OV",
    "tcga_blca": "BLCA",
    "tcga_kirc": "KIRC",
    "tcga_lihc": "LIHC",
    "tcga_stad": "STAD",
}
# Cohorts that had no part in choosing the method: their cancer, and their follow-up.
UNTOUCHED = {
    "adrenal_tcga": ("ACC", "pfi_days"),
    "breast_chemo": ("BRCA", "drfs_years"),
    "breast_miller": ("BRCA", "rfs_days"),
    "breast_nki": ("BRCA", "dmfs_days"),
    "breast_vdx": ("BRCA", "dmfs_days"),
    "melanoma_tcga": ("SKCM", "os_days"),
}


@cache
def study(name):
    """Return a cohort's expression by gene symbol, and its outcome."""
    if name in CANCERS:
        data = load_cohort(f"prognosis/{name}")
        X = data.expression
        if name.startswith("tcga"):  # right-skewed, hence normal scores
            X = ndtri((X.rank() - 0.5) / X.count())
        return survival_target(X, data.clinical, time="time", event="event")
    data = load_cohort(name)
    if name == "adrenal_tcga":
        X = np.log2(data.expression.dropna(how="all") + 1)
    else:
        symbols = data.expression_features["symbol"].to_numpy()
        X = data.expression.T.groupby(symbols).mean().T
    time = UNTOUCHED[name][1]
    event = time.partition("_")[0] + "_event"
    return survival_target(X, data.clinical, time=time, event=event)


def real_prior(name):
    """Add up z-scores times root events, for the same cancer and for all others."""
    tables = load_cohort("prognosis")
    oncolnc = tables.oncolnc_z * np.sqrt(tables.oncolnc_information["information"])
    cancer = CANCERS[name] if name in CANCERS else UNTOUCHED[name][0]
    sources = {"others": oncolnc.drop(columns=cancer, errors="ignore").sum(axis=1)}
    # OncoLnc's column of a cancer holds the patients of its TCGA cohort.
    same = [] if "tcga" in name else [oncolnc[cancer]]
    cohorts = {
        other: study(other)
        for other in CANCERS
        if CANCERS[other] == cancer and other != name and "tcga" not in other
    }
    if cohorts:
        n_events = sum(y["event"].sum() for _, y in cohorts.values())
        same.append(np.sqrt(n_events) * meta_analysis(cohorts))
    if same:
        sources["same"] = pd.concat(same, axis=1).sum(axis=1)
    return pd.DataFrame(sources).reindex(study(name)[0].columns)


def useless_scores(rng):
    """Return z-scores of the wider cohorts, each with its outcomes shuffled."""
    columns = {}
    for name in CANCERS:
        X, y = study(name)
        for draw in range(10 if X.shape[1] > 2400 else 0):
            shuffled = rng.permutation(np.array(y))
            columns[name, draw] = meta_analysis({name: (X, shuffled)})
    return pd.DataFrame(columns)


def gains(name, n_training, n_splits, priors, rng):
    """Return the mean gain in concordance from each way to make a prior."""
    X, y = study(name)
    results = []
    for _ in range(n_splits):
        train, test = np.split(rng.permutation(len(y)), [n_training])

        def concordance(prior, train=train, test=test):
            model = BlockRidgeCox(prior=prior).fit(X.iloc[train], y[train])
            return concordance_index(y[test], model.predict(X.iloc[test]))

        without = concordance(None)
        results.append({kind: concordance(make()) - without for kind, make in priors})
    return pd.DataFrame(results).mean()


def by_cohort(names, n_training, n_splits, useless, rng):
    table = {}
    for name in names:
        if len(study(name)[1]) < n_training + 25:
            continue
        prior = real_prior(name)
        others = useless.drop(columns=name, errors="ignore").reindex(prior.index)

        def shuffled(others=others, n_sources=prior.shape[1]):
            return others.sample(n_sources, axis=1, random_state=rng)

        priors = [("real", prior.copy), ("useless", shuffled)]
        table[name] = gains(name, n_training, n_splits, priors, rng)
    return pd.DataFrame(table).T


def rows(what, table, targets=("", "")):
    spread = f"{len(table)} cohorts, from {{:.3f}} to {{:.3f}}"
    gain = table["real"]
    cost = -table["useless"]
    yield Row(
        f"{what}: gain in concordance",
        gain.mean(),
        targets[0],
        spread.format(gain.min(), gain.max()),
    )
    yield Row(
        f"{what}: cost of a prior from shuffled outcomes",
        cost.mean(),
        targets[1],
        spread.format(cost.min(), cost.max()),
    )


def leak(rng):
    """Judge a model on noise, with a prior that holds its own patients."""
    X, y = study("breast_gse3143")
    scores = []
    for _ in range(20):
        shuffled = rng.permutation(np.array(y))
        model = BlockRidgeCox(prior=meta_analysis({"same": (X, shuffled)}))
        model.fit(X[:100], shuffled[:100])
        scores.append(concordance_index(shuffled[100:], model.predict(X[100:])))
    what = "Shuffled outcomes, a prior from the same patients: held-out concordance"
    return Row(what, np.mean(scores), "", "the truth is 0.5")


def quality():
    rng = np.random.default_rng(1000)
    useless = useless_scores(rng)
    table = by_cohort(CANCERS, 50, 40, useless, rng)
    yield from rows("50 patients", table, (">= 0.03", "<= 0.013"))
    yield from rows("100 patients", by_cohort(CANCERS, 100, 20, useless, rng))
    yield from rows("250 patients", by_cohort(CANCERS, 250, 10, useless, rng))
    table = by_cohort(UNTOUCHED, 50, 40, useless, rng)
    yield from rows("50 patients, untouched cohorts", table)
    yield leak(rng)


def first_fits(prior):
    """Time fits on columns in ever new orders, of which nothing is remembered."""
    X, y = (rows[:50] for rows in study("breast_gse1992"))
    rng = np.random.default_rng(1000)

    def first_fit(prior):
        table = X.sample(frac=1, axis=1, random_state=rng)
        return timed(lambda: BlockRidgeCox(prior=prior).fit(table, y))[1]

    times = [(first_fit(None), first_fit(prior)) for _ in range(60)]
    plain, borrowing = np.min(times, axis=0)
    return Row(
        f"First fit with a prior over one without, {X.shape[0]} x {X.shape[1]:,}",
        borrowing / plain,
        "<= 1.5",
        f"two sources of {len(prior):,} genes, whose names are yet to be matched",
    )


def speed():
    everything = load_cohort("prognosis").oncolnc_z[["LUAD", "KIRC"]]
    yield first_fits(everything)
    for name, n_patients in [("breast_gse1992", 50), ("tcga_blca", 373)]:
        X, y = (rows[:n_patients] for rows in study(name))
        plain, borrowing = (
            seconds(lambda prior=prior, X=X, y=y: BlockRidgeCox(prior=prior).fit(X, y))
            for prior in (None, everything)
        )
        yield Row(
            f"Time with a prior over time without, {X.shape[0]} x {X.shape[1]:,}",
            borrowing / plain,
            "<= 1.5",
            f"two sources of {len(everything):,} genes, in repeated fits as in folds",
        )
