"""The maps and charts of a decomposition hold the numbers that they claim to."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from sklearn_omics import MCASupplementary, MultipleFactorAnalysis, plotting
from sklearn_omics.base import Components, ComponentsMixin
from sklearn_omics.datasets import make_amplicons, make_multiomics
from sklearn_omics.interpret import local_enrichment, over_representation
from sklearn_omics.preprocessing import CircularBinarySegmentation, CohortAligner


def labels(texts):
    return [text.get_text() for text in texts]


@pytest.fixture(scope="module")
def X():
    return make_multiomics(40, n_features={"expr": 30, "cna": 20}, random_state=0).X


@pytest.fixture(scope="module")
def mfa(X):
    return MultipleFactorAnalysis(3).fit(X)


@pytest.fixture(scope="module")
def subtype(X):
    return pd.Series(np.resize(["A", "B", "C"], len(X)), X.index, name="subtype")


@pytest.fixture(scope="module")
def amplicon():
    return make_amplicons(
        40, n_features=300, n_amplicons=1, amplitude=3, noise=0.1, random_state=0
    )


@pytest.mark.parametrize("display", [plotting.FactorMapDisplay, plotting.HintonDisplay])
def test_a_hue_is_matched_by_id_or_refused(display, mfa, X, subtype):
    shuffled = subtype.sample(frac=1, random_state=0)
    for hue in (shuffled, shuffled.reset_index(), subtype.to_numpy()):
        assert display.from_estimator(mfa, X, hue=hue).hue.tolist() == subtype.tolist()
    with pytest.raises(ValueError, match="row numbers in place of sample ids"):
        display.from_estimator(mfa, X, hue=shuffled.reset_index(drop=True))
    with pytest.raises(ValueError, match="one value a sample"):
        display.from_estimator(mfa, X, hue=X.iloc[:, :2])


def test_class_means_lie_at_the_centre_of_their_partial_points(mfa, X, subtype):
    display = plotting.FactorMapDisplay.from_estimator(
        mfa, X, hue=subtype[::-1], partial=True, class_means=True
    )
    expected = [mfa.transform(X[subtype == name])[:, :2].mean(axis=0) for name in "ABC"]
    assert_allclose(display.class_means, expected)
    assert_allclose(display.partial_points.groupby(level=0).mean(), expected)
    of_samples = mfa.tables(X).partial_points.xs("cna", level="block")
    assert_allclose(
        display.partial_points.loc["B", "cna"],
        of_samples[subtype == "B"].iloc[:, :2].mean(),
    )
    assert labels(display.ax_.texts) == ["A", "B", "C"]
    flags = display.from_estimator(mfa, X, hue=subtype == "B", class_means=True)
    assert_allclose(flags.class_means.loc[True], expected[1])
    with pytest.raises(ValueError, match="needs a class for each sample"):
        display.from_estimator(mfa, X, hue=X.iloc[:, 0], class_means=True)


def test_the_heat_map_of_variance_has_a_row_for_each_block(mfa, X):
    ax = plotting.VarianceDisplay.from_estimator(mfa, X).ax_
    scores = mfa.transform(X)
    for row, block in enumerate(["expr", "cna"]):
        features = X.filter(like=f"{block}:")
        shares = np.square(np.corrcoef(scores.T, features.T)[:3, 3:]).mean(axis=1)
        assert_allclose(ax.images[0].get_array()[row], 100 * shares)
        assert labels(ax.get_yticklabels())[row] == f"{block} ({shares.sum():.0%})"


class MarkedPCA(ComponentsMixin, PCA):
    def get_components(self):
        names = self.get_feature_names_out()
        weights = pd.DataFrame(self.components_.T, self.feature_names_in_, names)
        return Components(weights, major=np.isin(range(len(names)), [1, 3]))


def test_major_components_come_first_and_alone_by_default(X):
    model = MarkedPCA(5).fit(X)
    for n_components, expected in ((None, [1, 3]), (3, [1, 3, 0])):
        display = plotting.VarianceDisplay.from_estimator(
            model, X, n_components=n_components
        )
        names = [f"markedpca{number}" for number in expected]
        assert labels(display.ax_.get_xticklabels()) == names
        assert len(display.r2) == 5


def test_the_largest_loadings_do_not_depend_on_the_width_of_a_block():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(60, 1))
    wide = pd.DataFrame(factor + rng.normal(0, 0.3, (60, 200))).add_prefix("wide:")
    narrow = pd.DataFrame(factor + rng.normal(0, 2, (60, 5))).add_prefix("narrow:")
    mfa = MultipleFactorAnalysis(1).fit(wide.join(narrow))
    loadings = plotting.LoadingsDisplay.from_estimator(mfa).loadings
    assert loadings.index.str.startswith("wide:").all()


@pytest.fixture(scope="module")
def mca():
    states = np.random.default_rng(0).integers(-1, 2, (40, 4))
    names = ["expr:ERBB2", "cna:ERBB2", "expr:MYC", "expr:TP53"]
    table = pd.DataFrame(states, columns=names).assign(**{"clin:er": list("+-") * 20})
    return MCASupplementary(supplementary="clin").fit(table)


def test_known_genes_are_named_on_the_map_of_states(mca):
    display = plotting.StateMapDisplay.from_estimator(mca, genes="ERBB2")
    altered = {
        f"ERBB2={sign} ({block})" for sign in (-1, 1) for block in ("expr", "cna")
    }
    assert set(labels(display.ax_.texts)) == altered | {"er=+", "er=-"}
    with pytest.raises(ValueError, match=r"no gene 'ERB2'.*Did you mean 'ERBB2'"):
        display.from_estimator(mca, genes=["ERB2"])


def test_the_loadings_of_states_are_named_by_state(mca):
    loadings = plotting.LoadingsDisplay.from_estimator(mca, n_features=12).loadings
    assert_allclose(
        np.sign(loadings), np.sign(mca.loadings_.loc[loadings.index, "mca0"])
    )
    assert loadings.index.is_unique


def test_a_scan_is_significant_exactly_above_its_bonferroni_line(amplicon):
    score = amplicon.expression[amplicon.genes].mean(axis=1)
    display = plotting.CopyNumberScanDisplay.from_estimator(
        score, amplicon.copy_number[::-1], amplicon.positions, alpha=0.05
    )
    line = display.ax_.lines[0].get_ydata()[0]
    assert line == pytest.approx(-np.log10(0.05 / 300))
    others, hits = (dots.get_offsets()[:, 1] for dots in display.ax_.collections)
    assert len(hits) == len(amplicon.genes)
    assert others.max() < line < hits.min()


def test_an_association_pairs_its_samples_by_id(amplicon):
    score = amplicon.expression[amplicon.genes].mean(axis=1)
    probe = amplicon.copy_number[amplicon.genes[0]]
    display = plotting.FactorAssociationDisplay.from_estimator(score, probe[:4:-1])
    assert f"{spearmanr(score[5:], probe[5:]).statistic:.2f}" in display.ax_.get_title()


@pytest.mark.parametrize("measure", ["statistic", "ratio"])
def test_the_tested_peak_is_marked(amplicon, measure):
    genes = [*amplicon.genes, *amplicon.positions.index[::50]]
    display = plotting.LocalEnrichmentDisplay.from_estimator(
        genes, amplicon.positions, measure=measure
    )
    peak = local_enrichment(genes, amplicon.positions).iloc[0]
    mark = display.ax_.lines[-1]
    assert f"{peak['n_local']} on chromosome {peak['chromosome']}," in mark.get_label()
    rug = next(line for line in display.ax_.lines if "located" in line.get_label())
    places = rug.get_xdata()[display.genes.index.isin(amplicon.genes)]
    assert places.min() <= mark.get_xdata()[0] <= places.max()


def test_three_gene_lists_stand_side_by_side(amplicon):
    chromosome = amplicon.positions["chromosome"]
    lists = {
        "ICA": amplicon.genes,
        "SAM": chromosome.index[::9],
        "Cyber-T": chromosome.index[::4],
    }
    table = over_representation(lists, chromosome, universe=chromosome.index)
    ax = plotting.ChromosomeHitsDisplay(table, list(lists)).plot().ax_
    for bars, genes in zip(ax.containers, lists.values(), strict=True):
        counts = chromosome[genes].value_counts().reindex(chromosome.unique())
        assert_allclose(bars.datavalues, counts.fillna(0))
    starred = ax.lines[-1].get_xdata()
    centres = [bar.get_center()[0] for bar in ax.containers[0] if bar.get_height()]
    assert_allclose(starred, centres)


def test_one_chromosome_of_segments_has_its_positions_on_the_axis(amplicon):
    cbs = CircularBinarySegmentation(amplicon.positions, block="cna")
    model = make_pipeline(CohortAligner(), cbs).fit(amplicon.X)
    display = plotting.SegmentsDisplay.from_estimator(
        model, amplicon.X, "patient3", chromosome="chr2"
    )
    on_chromosome = amplicon.positions.query("chromosome in (2, '2')")
    places, values = display.ax_.collections[0].get_offsets().T
    assert_allclose(places, on_chromosome["position"])
    assert_allclose(values, amplicon.copy_number.loc["patient3", on_chromosome.index])
    assert display.ax_.get_xlabel() == "Position on chromosome 2"
    assert len(display.ax_.get_xticks()) > 3
    with pytest.raises(ValueError, match="No probe is on chromosome Y"):
        display.from_estimator(model, amplicon.X, chromosome="Y")


def test_a_display_leaves_the_rest_of_a_figure_alone(mfa):
    figure, (left, right) = plt.subplots(ncols=2, figsize=(7, 3))
    right.set_title(r"$\alpha$")
    plotting.ScreeDisplay.from_estimator(mfa, ax=right)
    assert right.title.get_parse_math()
    assert figure.get_size_inches().tolist() == [7, 3]
    with pytest.raises(ValueError, match="ax must hold 1 Axes"):
        plotting.ScreeDisplay.from_estimator(mfa, ax=[left, right])


def test_the_wedge_and_its_genes_follow_one_reading_of_an_ambiguous_state():
    X = pd.DataFrame(
        {
            "ER": [1, 1, 0, 0, 1, 0],
            "MYC": [1, 0, 1, 1, 0, 0],
            "TP53": [0, 1, 1, 0, 0, 1],
            "clin:ER": list("001101"),
        }
    )
    mca = MCASupplementary(supplementary="clin").fit(X)
    display = plotting.StateMapDisplay.from_estimator(mca, state="ER=1")
    x, y = mca.supplementary_coordinates_.loc["clin:ER=1"].iloc[:2]
    assert display.wedge[0] == pytest.approx(np.degrees(np.arctan2(y, x)))
    assert display.named[0] == "ER=0"
