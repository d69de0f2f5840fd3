import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from sklearn.decomposition import PCA

from sklearn_omics import EnsembleICA, WaveletGSVDShaving, join_blocks, plotting
from sklearn_omics.datasets import make_amplicons, make_independent_signatures
from sklearn_omics.interpret import phenotype_association


def labels(texts):
    return [text.get_text() for text in texts]


def track_classes(display, ax):
    """Read the class of each column from the colours of the track and the legend."""
    legend = display.figure_.axes[-1].get_legend()
    colors = [to_rgba(patch.get_facecolor()) for patch in legend.legend_handles]
    names = dict(zip(colors, labels(legend.get_texts()), strict=True))
    track = next(found for found in ax.collections if found.get_array() is not None)
    return [names[tuple(color)] for color in track.get_array()[0].tolist()]


@pytest.fixture(scope="module")
def genes():
    rng = np.random.default_rng(0)
    strengths = np.linspace(3, 1, 30)
    values = np.outer(rng.normal(size=24), strengths) + rng.normal(0, 0.1, (24, 30))
    return pd.DataFrame(values).rename(index="s{}".format, columns="g{}".format)


def test_values_and_names_are_drawn_as_given():
    values = pd.DataFrame([[1.0, np.nan], [-2.0, 0.5]], index=[r"$\nope$", "TP53"])
    ax = plotting.FactorHeatmapDisplay({r"$\no$": values}).plot(limit=3).ax_
    ax.figure.draw_without_rendering()  # would raise if the names were markup
    assert_array_equal(ax.images[0].get_array().filled(np.nan), values)
    assert ax.images[0].get_clim() == (-3, 3)
    assert labels(ax.get_yticklabels()) == list(values.index)
    assert ax.images[0].colorbar.ax.get_ylabel() == "z-score"


def test_long_axes_show_a_count():
    panels = {"wide": pd.DataFrame(np.ones((3, 1200)))}
    ax = plotting.FactorHeatmapDisplay(panels).plot().ax_
    assert ax.get_xlabel() == "1,200 samples"
    assert len(ax.get_xticks()) == 0


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_blank_table_has_a_usable_scale(value):
    display = plotting.FactorHeatmapDisplay({"blank": pd.DataFrame([[value]])}).plot()
    assert display.ax_.images[0].get_clim() == (-1, 1)


def test_the_genes_are_the_strongest_that_every_cohort_has(genes):
    other = genes.iloc[:, ::3].assign(g0=np.nan)
    display = plotting.FactorHeatmapDisplay.from_estimator(
        PCA(1).fit(genes), {"first": genes, "other": other}, n_top=6
    )
    assert set(display.panels["other"].index) == set(other.columns[1:7])
    assert display.panels["other"].notna().all(axis=None)


def test_absent_genes_only_make_up_a_handful(genes):
    display = plotting.FactorHeatmapDisplay.from_estimator(
        PCA(1).fit(genes), {"first": genes, "other": genes[["g20"]]}
    )
    assert set(display.panels["other"].index) == {"g0", "g1", "g2", "g3", "g20"}
    with pytest.raises(ValueError, match="'other' has none of the component's genes"):
        display.from_estimator(PCA(1).fit(genes), {"other": genes.add_prefix("x")})


def test_a_class_track_follows_its_samples_in_each_cohort(genes):
    classes = (genes["g0"] > 0).map({True: "up", False: "down"})
    cohorts = {"first": genes[:14], "second": genes[14:]}
    display = plotting.FactorHeatmapDisplay.from_estimator(
        PCA(1).fit(genes),
        cohorts,
        hue=classes.drop("s3").sample(frac=1, random_state=0),
    )
    expected = classes.mask(classes.index == "s3", "not known")
    for ax, panel in zip(display.ax_, display.panels.values(), strict=True):
        assert track_classes(display, ax) == expected[panel.columns].tolist()
    with pytest.raises(ValueError, match=r"(?s)share no sample.*in cohort 'second'"):
        display.from_estimator(PCA(1).fit(genes), cohorts, hue=classes[:14])
    display = display.from_estimator(PCA(1).fit(genes), cohorts, hue={"first": classes})
    assert list(display.hues) == ["first"]
    with pytest.raises(ValueError, match=r"no cohort 'frist'. Did you mean 'first'"):
        display.from_estimator(PCA(1).fit(genes), cohorts, hue={"frist": classes})


def test_denoising_draws_each_tree_over_its_own_samples_and_classes():
    X = make_independent_signatures(n_features=200, n_components=3, random_state=0).X
    ica = EnsembleICA(3, random_state=0).fit(X)
    classes = pd.Series(np.resize(["a", "b", "c"], len(X)), X.index)
    display = plotting.DenoisingDisplay.from_estimator(
        ica, X.iloc[:, ::-1], hue=classes[::-1]
    )
    for ax, panel in zip(display.ax_, display.panels.values(), strict=True):
        tree = hierarchy.ward(panel.T.loc[X.index])
        assert panel.columns.tolist() == X.index[hierarchy.leaves_list(tree)].tolist()
        assert track_classes(display, ax) == classes[panel.columns].tolist()
        closest = panel.columns.get_indexer(X.index[tree[0, :2].astype(int)])
        lowest = min(ax.collections[-1].get_segments(), key=lambda line: -line[1, 1])
        assert_allclose(lowest[[0, 3], 0], np.sort(closest))


def test_the_rows_of_a_denoised_heat_map_are_centred():
    data = make_amplicons(30, n_features=300, n_amplicons=1, random_state=0)
    # Smoothing mixes each gene's level with its neighbours'.
    levels = np.random.default_rng(0).normal(0, 5, data.expression.shape[1])
    X = join_blocks({"expr": data.expression + levels, "cna": data.copy_number})
    model = WaveletGSVDShaving(positions=data.positions, denoise=True).fit(X)
    for panel in plotting.RetainedHeatmapDisplay.from_estimator(
        model, X
    ).panels.values():
        assert_allclose(panel.mean(axis=1), 0, atol=1e-9)
        assert_allclose(panel.std(axis=1), 1)


def test_unsigned_effects_have_a_scale_of_their_own(genes):
    scores = genes[["g0"]]
    clinical = pd.DataFrame(
        {
            "grade": pd.qcut(genes["g0"], 3, ["one", "two", "three"]),
            "size": -genes["g0"],
            "status": np.where(genes["g0"] > 0, "positive", "negative"),
        }
    )
    table = phenotype_association(scores, clinical, n_permutations=99)
    ax = plotting.PhenotypeDisplay(table).plot().ax_
    signed, unsigned = ax.images
    assert labels(ax.get_yticklabels()) == ["grade", "size", "status = positive"]
    assert (signed.get_clim(), unsigned.get_clim()) == ((-1, 1), (0, 1))
    assert signed.get_alpha().ravel().tolist() == [0, 1, 1]
    assert unsigned.get_alpha().ravel().tolist() == [1, 0, 0]
    assert np.sign(signed.get_array()).ravel().tolist() == [1, -1, 1]
