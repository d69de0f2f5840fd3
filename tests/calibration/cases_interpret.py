"""Phenotypes, gene sets, drivers and shares of variance."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from sklearn_omics import MultipleFactorAnalysis, SparseFactorModel, interpret, io
from tests.calibration import nulls
from tests.calibration.judges import discoveries, null_share, power, screen
from tests.calibration.nulls import Scenario, gaussian

GENES = np.array([f"EXPR{number}" for number in range(2000)], dtype=object)


def random_sets(genes, rng, count=40, largest=40):
    return {
        f"set{number}": rng.choice(genes, rng.integers(8, largest), replace=False)
        for number in range(count)
    }


def evenly_placed(features, n_chromosomes=10):
    places = np.arange(len(features))
    chromosomes = 1 + n_chromosomes * places // len(features)
    return pd.DataFrame({"chromosome": chromosomes, "position": 2e6 * places}, features)


# Phenotypes. A few features stand in for the scores, so that these have their warts.


def associations(study, columns=("time", "event", "label", "age", "subtype", "rare")):
    return interpret.phenotype_association(
        study.X.iloc[:, [0, 1, -1]].fillna(0),
        study.clinical.filter(columns),
        survival={"os": ("time", "event")} if "time" in columns else None,
        n_permutations=199,
        random_state=study.seed,
    )


def paired_associations(study):
    study.clinical["vial"] = study.X.index.str[-1]
    return associations(study, ["vial"])


def finds_a_class(study):
    study.X.iloc[:, 0] += study.clinical["label"] == "b"
    table = associations(study)
    planted = (table["phenotype"] == "label") & (table["component"] == "expr:EXPR0")
    return table.loc[planted, "p_adjusted"] <= 0.05


# Gene sets. Each scenario draws one component and its sets.

GENES_AND_CPGS = nulls.simulated(
    "", n_patients=40, blocks={"expr": (gaussian, 200), "meth": (gaussian, 2000)}
)


def mfa_beside_cpgs(rng, effect=0.0):
    """Fit noise, but for a factor that moves a tenth of the CpGs and the first set."""
    X = GENES_AND_CPGS.draw(rng).X
    sets = random_sets(GENES[:200], rng) | {"set0": GENES[:15]}
    loadings = np.zeros(X.shape[1])
    loadings[:8] = loadings[-200:] = effect
    X += np.outer(rng.standard_normal(len(X)), loadings)
    return MultipleFactorAnalysis(1).fit(X), sets


@cache
def adrenal_loadings():
    data = nulls.cohort("adrenal_tcga")
    blocks = {
        "expression": np.log2(data.expression + 1),
        "mirna": np.log2(data.mirna + 1),
        "copy_number": data.copy_number,
    }
    X = pd.concat([blocks[name].add_prefix(f"{name}:") for name in blocks], axis=1)
    folder = Path(os.environ["SKLEARN_OMICS_REFERENCE"], "data/formats/gmt")
    hallmarks = io.read_gmt(folder / "h.all.v7.0.symbols.gmt")
    return MultipleFactorAnalysis(5).fit(X.dropna(how="all")).loadings_, hallmarks


def adrenal_names_shuffled(rng):
    loadings, hallmarks = adrenal_loadings()
    blocks = loadings.index.str.partition(":").get_level_values(0)
    names = loadings.index.to_numpy(object, copy=True)
    for block in blocks.unique():
        names[blocks == block] = rng.permutation(names[blocks == block])
    return loadings.iloc[:, [rng.integers(5)]].set_axis(names), hallmarks


def weights(name, draw, shift=0.0):
    """Draw weights, of which those of the first set are shifted."""

    def weights_and_sets(rng):
        values = draw(rng)
        values[:30] += shift
        return pd.Series(values, GENES), random_sets(GENES, rng) | {"set0": GENES[:30]}

    return Scenario(name, weights_and_sets)


def dense(rng):
    return rng.standard_normal(len(GENES))


def heavy_tailed(rng):
    return rng.standard_t(2, len(GENES))


def sparse(rng):
    return dense(rng) * (rng.random(len(GENES)) < 0.03)


SET_NULLS = [
    Scenario("MFA of noise, genes beside ten times as many CpGs", mfa_beside_cpgs),
    Scenario("MFA of adrenal_tcga, names shuffled", adrenal_names_shuffled, True),
    weights("sparse weights", sparse),
    weights("heavy-tailed weights", heavy_tailed),
]
SET_SIGNALS = [
    Scenario("MFA, a set beside CpGs", lambda rng: mfa_beside_cpgs(rng, effect=1)),
    weights("sparse weights, a set shifted", sparse, shift=0.5),
    weights("Gaussian weights, a set shifted", dense, shift=0.9),
    weights("heavy-tailed weights, a set shifted", heavy_tailed, shift=1.6),
]


def overlaps(drawn):
    return interpret.over_representation(*drawn)


def rankings(drawn):
    return interpret.ranked_enrichment(*drawn)


def finds(test):
    def found(drawn):
        table = test(drawn)
        return table.loc[table["gene_set"] == "set0", "p_adjusted"].min() <= 0.05

    return found


def described_sets(drawn):
    model, sets = drawn
    return interpret.describe_components(model, gene_sets=sets)["gene_sets"] != ""


# Drivers


def lists_in(name):
    def draw(rng):
        data = nulls.cohort(name)
        genes = data.expression.columns
        sizes = [8, 20, 50] * 5
        lists = dict(enumerate(rng.choice(genes, size, False) for size in sizes))
        return lists, data, rng

    return Scenario(f"random lists of the genes of {name}", draw, True)


def localities(drawn):
    lists, data, rng = drawn
    return interpret.local_enrichment(
        lists, data.expression_features, universe=data.expression, random_state=rng
    )


def localities_by_block(study):
    """The narrow block lies on one chromosome, and the wide one on all ten."""
    wide = evenly_placed(study.block("meth").columns)
    panel = wide.iloc[:50].set_axis(study.block("expr").columns)
    model = MultipleFactorAnalysis(5).fit(study.X)
    return interpret.local_enrichment(
        model, pd.concat([wide, panel]), n_random=299, random_state=study.seed
    )


def coherences(drawn):
    lists, data, rng = drawn
    return interpret.coherence_test(lists, data.expression[:60], random_state=rng)


def coherences_by_block(study):
    """Random genes are as coherent as any, though more so than the other block's."""
    is_gene = study.X.columns.str.startswith("expr:")
    X = study.X + np.outer(study.rng.standard_normal(len(study.X)), is_gene)
    lists = {k: study.rng.choice(GENES[:50], 10, False) for k in range(5)}
    return interpret.coherence_test(lists, X, random_state=study.seed)


def scan(study, method="spearman"):
    """Scan the first feature against the last block."""
    copy_number = study.block(study.X.columns[-1].partition(":")[0])
    scores = study.X.iloc[:, :1].dropna()
    positions = evenly_placed(copy_number.columns)
    return interpret.copy_number_scan(
        scores, copy_number, positions, per="probe", method=method
    )


def pearson_scan(study):
    return scan(study, "pearson")


def finds_a_probe(study):
    study.X.iloc[:, 0] += 0.5 * study.X.iloc[:, -1]
    return scan(study)["p_adjusted"].iloc[-1] <= 0.05


def driven_genes(located):
    """Draw a score that follows one probe, and locate a share of the genes."""
    positions = evenly_placed(GENES[:1000])

    def draw(rng):
        copy_number = pd.DataFrame(gaussian(rng, (60, 100)), columns=GENES[:1000:10])
        scores = copy_number[["EXPR500"]].set_axis(["factor"], axis=1)
        known = positions[rng.random(1000) < located]
        return scores, copy_number, positions, known, rng

    return Scenario(f"{located:.0%} of the genes located", draw)


def call(drawn, n_local):
    scores, copy_number, positions, known, rng = drawn
    far = rng.choice(GENES[600:1000], 60 - n_local, replace=False)
    genes = {"factor": [*GENES[500 : 500 + n_local], *far]}
    return interpret.copy_number_scan(
        scores, copy_number, positions, genes=genes, gene_positions=known
    )["call"]


def cis_called_trans(drawn):
    return call(drawn, n_local=10) == "trans"


def trans_called_trans(drawn):
    return call(drawn, n_local=0) == "trans"


# Shares of variance


def share_of_noise(model):
    def shares(study):
        noise = pd.DataFrame(gaussian(study.rng, (len(study.X), 100)), study.X.index)
        noise = noise.add_prefix("noise:")
        X = study.X.join(noise)
        blocks = {name: [name] for name in noise}
        table = interpret.variance_explained(model.fit(X), X, blocks=blocks)
        return table.groupby("block")["r2"].sum()

    return shares


def held_out_share(model):
    def shares(study):
        training, held_out = study.X[::2], study.X[1::2]
        table = interpret.variance_explained(model.fit(training), held_out)
        return table.groupby("block")["r2"].sum()

    return shares


def beside_others(block):
    return nulls.shuffled("adrenal_tcga", ["expression", block], shuffle=block)


PHENOTYPE_NULLS = [
    *(nulls.GAUSSIAN, nulls.SMALL, nulls.RARE, nulls.SKEWED, nulls.TIES),
    *(nulls.REPEATED, nulls.BREAST, nulls.ADRENAL, nulls.MUTATIONS),
]
SCAN_NULLS = [
    *(nulls.SMALL, nulls.SKEWED, nulls.ABSENT, nulls.TIES, nulls.REPEATED),
    nulls.shuffled("liver_tcga", ["expression", "copy_number"], shuffle="copy_number"),
    beside_others("copy_number"),
    beside_others("mutations"),
]
FOR_PLANTING = [nulls.GAUSSIAN, nulls.REPEATED]
TRANS_SIGNALS = [driven_genes(0.5), driven_genes(1)]
LIVER_GENES = nulls.shuffled("liver_tcga")
SLOW = {"draws": 300, "quick": 2}
PLANTED = {"at_least": 0.5, "draws": 300, "quick": 4}
# Five scores that are computed from a row's 60 to 100 features hold that share of them.
HELD_OUT = {"at_most": 0.083, "draws": 500, "quick": 3}

CASES = [
    *screen("phenotype_association", associations, PHENOTYPE_NULLS, quick=4),
    *screen("phenotype_association, paired", paired_associations, nulls.REPEATED),
    *power("phenotype_association", finds_a_class, FOR_PLANTING, **PLANTED),
    *screen("over_representation", overlaps, SET_NULLS, quick=5),
    *power("over_representation", finds(overlaps), SET_SIGNALS[:2], **PLANTED),
    *screen("ranked_enrichment", rankings, SET_NULLS, quick=5),
    *power("ranked_enrichment", finds(rankings), SET_SIGNALS, **PLANTED),
    *discoveries("describe_components", described_sets, SET_NULLS[0], quick=10),
    *screen("local_enrichment", localities, lists_in("breast_tcga"), **SLOW),
    *screen("local_enrichment, a panel", localities_by_block, nulls.UNEQUAL, **SLOW),
    *screen("coherence_test", coherences, lists_in("liver_tcga"), **SLOW),
    *screen("coherence_test, one block", coherences_by_block, nulls.UNEQUAL, **SLOW),
    *screen("copy_number_scan", scan, SCAN_NULLS, quick=5),
    *screen("copy_number_scan, Pearson", pearson_scan, nulls.GAUSSIAN, quick=5),
    *power("copy_number_scan", finds_a_probe, FOR_PLANTING, **PLANTED),
    *discoveries("cis called trans", cis_called_trans, driven_genes(0.3), **SLOW),
    *power("trans called trans", trans_called_trans, TRANS_SIGNALS, **PLANTED),
    *null_share(
        "variance_explained of added noise, sparse model",
        share_of_noise(SparseFactorModel()),
        LIVER_GENES,
        draws=10,
        quick=0,
    ),
    *null_share(
        "variance_explained, held out, PCA",
        held_out_share(PCA(5)),
        nulls.GAUSSIAN,
        **HELD_OUT,
    ),
    *null_share(
        "variance_explained, held out, MFA",
        held_out_share(MultipleFactorAnalysis(5)),
        [nulls.UNEQUAL, nulls.ABSENT],
        **HELD_OUT,
    ),
]
