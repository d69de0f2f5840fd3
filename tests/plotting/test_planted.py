"""Each display of components and of the genome shows what was planted."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_omics import EnsembleICA, MCASupplementary, WaveletGSVDShaving, plotting
from sklearn_omics.datasets import make_amplicons, make_independent_signatures
from sklearn_omics.interpret import over_representation, phenotype_association
from sklearn_omics.preprocessing import CircularBinarySegmentation


@pytest.fixture(autouse=True)
def render():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()


@pytest.fixture(scope="module")
def data():
    return make_amplicons(
        45, n_features=500, n_amplicons=1, amplitude=3, noise=0.1, random_state=0
    )


@pytest.fixture(scope="module")
def shaving(data):
    model = WaveletGSVDShaving(n_features_to_select=25, denoise=False)
    return model.set_params(positions=data.positions).fit(data.X)


def test_shaving_displays_show_the_amplicon(data, shaving):
    retained = plotting.RetainedGenomeDisplay.from_estimator(shaving).retained
    assert set(retained.query("block == 'cna'")["feature"].str[4:]) == set(data.genes)
    panels = plotting.RetainedHeatmapDisplay.from_estimator(shaving, data.X).panels
    assert set(panels["cna"].index) == set(data.genes)
    display = plotting.AngularSpectrumDisplay.from_estimator(shaving, data.X)
    assert_allclose([bar.get_height() for bar in display.ax_.patches], display.angles)
    assert len(display.angles) == len(data.X) - 1


def test_driver_displays_peak_at_the_amplicon(data, shaving):
    chromosome = str(data.positions.at[data.genes[0], "chromosome"])
    profile = plotting.LocalEnrichmentDisplay.from_estimator(
        shaving, data.positions
    ).profile
    assert profile.at[profile["statistic"].idxmax(), "chromosome"] == chromosome
    scan = plotting.CopyNumberScanDisplay.from_estimator(
        shaving, data.copy_number, data.positions, X=data.X
    ).scan
    assert scan.at[scan["correlation"].abs().idxmax(), "probe"] in data.genes
    best = plotting.FactorAssociationDisplay.from_estimator(
        shaving, data.copy_number, X=data.X
    )
    assert best.values.name in data.genes
    cohorts = {"all": data.X, "some": data.X[:20]}
    panels = plotting.FactorHeatmapDisplay.from_estimator(shaving, cohorts).panels
    assert [panel.shape for panel in panels.values()] == [(40, 45), (40, 20)]


def test_enrichment_displays_single_out_the_amplicon(data, shaving):
    sets = {
        "amplicon": data.genes,
        "others": data.positions.index.difference(data.genes),
    }
    ax = plotting.EnrichmentDisplay(over_representation(shaving, sets)).plot().ax_
    assert [label.get_text() for label in ax.get_yticklabels()] == ["amplicon"]
    table = over_representation(shaving, data.positions["chromosome"])
    counts = plotting.ChromosomeHitsDisplay(table).plot().counts
    chromosome = str(data.positions.at[data.genes[0], "chromosome"])
    beyond = counts.query("n_overlap > high").set_index("block")["gene_set"]
    assert beyond.to_dict() == {"expr": chromosome, "cna": chromosome}
    table = phenotype_association(shaving, data.carriers.to_frame("carrier"), X=data.X)
    assert (
        len(plotting.PhenotypeDisplay(table).plot().ax_.collections[-1].get_offsets())
        == 1
    )


def test_copy_number_displays_show_the_gain(data):
    frequencies = plotting.GainLossDisplay.from_table(
        data.true_copy_number, data.positions, threshold=2
    ).frequencies
    assert_allclose(frequencies["gain"], frequencies.index.isin(data.genes) / 3)
    model = CircularBinarySegmentation(data.positions).fit(data.copy_number)
    segments = plotting.SegmentsDisplay.from_estimator(model, data.copy_number).segments
    assert segments.query("segment_mean > 2")["n_probes"].sum() == len(data.genes)


def test_the_map_of_states_names_the_carriers_genes(data):
    states = (
        (data.copy_number[data.genes] > 1.5)
        .astype(int)
        .join(data.copy_number.drop(columns=data.genes).iloc[:, :10].gt(0).astype(int))
    )
    states["group"] = np.where(data.carriers, "carrier", "other")
    mca = MCASupplementary(2, supplementary="group").fit(states)
    display = plotting.StateMapDisplay.from_estimator(mca, state="group=carrier")
    assert len(display.named) == 6
    assert set(display.named) <= {f"{gene}=1" for gene in data.genes}


def test_ica_displays_show_the_model():
    X = make_independent_signatures(n_features=400, n_components=3, random_state=0).X
    ica = EnsembleICA(3, random_state=0).fit(X)
    hinton = plotting.HintonDisplay.from_estimator(ica, X)
    assert_allclose(hinton.scores, ica.transform(X))
    assert len(hinton.ax_.collections[0].get_paths()) == 3 * len(X)
    signature = plotting.SignatureDisplay.from_estimator(ica)
    _, marked, bars = signature.ax_.collections
    assert len(bars.get_segments()) == signature.n_labels
    marked = marked.get_offsets()[:, 1]
    members = ica.members().query("component == 'ica0'")["loading"]
    assert_allclose(np.sort(marked).astype(float), np.sort(members))
    shown = (
        plotting.DenoisingDisplay.from_estimator(ica, X, n_top=20).panels["Denoised"].T
    )
    denoised = ica.denoise(X)
    pd.testing.assert_frame_equal(
        shown, (denoised - denoised.mean()).loc[shown.index, shown.columns]
    )
