"""No label of any Display covers another, or leaves the figure.

Each Display is built from made-up numbers, once plain and once with long names and
many groups. Every long name holds markup that matplotlib cannot parse.
"""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.cluster import hierarchy
from sksurv.util import Surv

from sklearn_omics import plotting
from sklearn_omics.metrics import Calibration

CHROMOSOMES = [*map(str, range(1, 23)), "X"]


class Numbers:
    """Made-up names and tables, either few and short or many and long."""

    def __init__(self, crowded):
        self.crowded = crowded
        self.n_groups = 6 if crowded else 2
        self.rng = np.random.default_rng(0)

    def names(self, stem, count):
        tail = r" of WIDELY_SPREAD_METASTASES after $\bad{$ therapy"
        return [f"{stem}{number}{tail * self.crowded}" for number in range(count)]

    def name(self, stem):
        return self.names(stem, 1)[0]

    def table(self, rows, columns):
        values = self.rng.normal(size=(len(rows), len(columns)))
        return pd.DataFrame(values, rows, columns)

    def points(self, stem, count):
        return self.table(self.names(stem, count), ["mfa0", "mfa1"])

    def classes(self, count):
        names = np.resize(self.names("class", self.n_groups), count)
        return pd.Series(names, name=self.name("subtype"))

    def genome(self, per_chromosome=10):
        lengths = np.linspace(2.5e8, 3e7, len(CHROMOSOMES))
        positions = np.linspace(0, lengths, per_chromosome).T.ravel()
        chromosomes = np.repeat(CHROMOSOMES, per_chromosome)
        return pd.DataFrame({"chromosome": chromosomes, "position": positions})

    def panels(self, n_panels):
        shape = self.names("gene", 8 * self.n_groups), self.names("sample", 12)
        return {name: self.table(*shape) for name in self.names("cohort", n_panels)}

    def hues(self, panels):
        return {name: self.classes(12) for name in panels}

    def pairs(self, first, second, **columns):
        index = pd.MultiIndex.from_product([*first.values(), *second.values()])
        table = index.to_frame(index=False, name=[*first, *second])
        p_values = self.rng.uniform(0, 0.06, len(table))
        return table.assign(p_value=p_values, p_adjusted=p_values, **columns)


def angular_spectrum(numbers):
    angles = np.linspace(0.7, -0.7, 30)
    return plotting.AngularSpectrumDisplay(angles, tuple(numbers.names("block", 2)))


def block_map(numbers):
    blocks = 1 - numbers.points("block", numbers.n_groups).abs() / 12
    sets = (1 - numbers.points("set", 200).abs() / 6).reset_index(names="name")
    return plotting.BlockMapDisplay(blocks, blocks.index[:1], sets)


def calibration(numbers):
    classes = numbers.names("class", numbers.n_groups)
    bins = numbers.pairs({"class": classes}, {"expected": [0.1, 0.4, 0.8]})
    bins = bins.assign(observed=bins["expected"], ci_low=0.05, ci_high=0.9)
    rows = pd.MultiIndex.from_product([classes, ["slope", "observed_over_expected"]])
    summary = numbers.table(rows, ["estimate", "ci_low", "ci_high"]).sort_index()
    return plotting.SurvivalCalibrationDisplay(Calibration(summary, bins, None))


def chromosome_hits(numbers):
    lists = numbers.names("list", numbers.n_groups // 2)
    table = numbers.pairs(
        {"component": lists},
        {"gene_set": CHROMOSOMES},
        n_selected=100,
        expected=4.0,
        n_overlap=9,
    )
    return plotting.ChromosomeHitsDisplay(table, lists)


def copy_number_scan(numbers):
    scan = numbers.genome()
    p_values = numbers.rng.uniform(size=len(scan)) ** 9
    return plotting.CopyNumberScanDisplay(
        scan.assign(
            component=numbers.name("factor"),
            probe=numbers.names("probe", len(scan)),
            correlation=numbers.rng.uniform(-1, 1, len(scan)),
            p_value=p_values,
            p_adjusted=p_values * len(scan),
        )
    )


def denoising(numbers):
    panels = numbers.panels(2)
    trees = {name: hierarchy.ward(panel.T) for name, panel in panels.items()}
    return plotting.DenoisingDisplay(panels, numbers.hues(panels), trees)


def enrichment(numbers):
    table = numbers.pairs(
        {"component": numbers.names("factor", numbers.n_groups)},
        {"gene_set": numbers.names("set", 3 * numbers.n_groups)},
    )
    genes = [["gene"] * (1 + row % 30) for row in range(len(table))]
    return plotting.EnrichmentDisplay(table.assign(name=table["gene_set"], genes=genes))


def factor_association(numbers):
    table = numbers.table(range(30), numbers.names("probe", 2))
    return plotting.FactorAssociationDisplay(table.iloc[:, 0], table.iloc[:, 1])


def factor_heatmap(numbers):
    panels = numbers.panels(numbers.n_groups // 2)
    return plotting.FactorHeatmapDisplay(panels, numbers.hues(panels))


def factor_map(numbers):
    scores = numbers.points("sample", 60)
    hue = numbers.classes(60)
    means = scores.groupby(hue.to_numpy()).mean()
    blocks = dict.fromkeys(numbers.names("block", numbers.n_groups), 2 * means)
    partial = pd.concat(blocks, names=["block"]).swaplevel()
    explained = pd.Series(0.2, scores.columns)
    return plotting.FactorMapDisplay(scores, hue, partial, explained, means)


def gain_loss(numbers):
    return plotting.GainLossDisplay(numbers.genome().assign(gain=0.6, loss=0.3))


def hazard_ratios(numbers):
    levels = numbers.names(numbers.name("clin:stage") + "=level", numbers.n_groups)
    terms = [*numbers.names("expr:gene", 2 * numbers.n_groups), *levels]
    ratios = np.geomspace(*((1e-4, 1e5) if numbers.crowded else (0.9, 2)), len(terms))
    columns = {
        "hazard_ratio": ratios,
        "ci_low": ratios / 1.5,
        "ci_high": ratios * 1.5,
        "p_value": np.geomspace(1e-6, 1, len(terms)),
        "reference": [numbers.name("x") if term in levels else None for term in terms],
    }
    summary = pd.DataFrame(columns, terms).rename_axis(columns=numbers.name("note"))
    return plotting.HazardRatioDisplay(summary, 0.95, 5000)


def hinton(numbers):
    scores = numbers.table(numbers.names("sample", 40), numbers.names("ica", 4))
    return plotting.HintonDisplay(scores, numbers.classes(40))


def kaplan_meier(numbers):
    n_patients = 1200 * numbers.n_groups if numbers.crowded else 60
    times = numbers.rng.integers(1, 12_000, n_patients)
    y = Surv.from_arrays(numbers.rng.random(n_patients) < 0.5, times)
    groups = numbers.classes(n_patients).to_numpy()
    return plotting.KaplanMeierDisplay.from_groups(
        y, groups, time_unit="days", cross_validated=numbers.crowded
    )


def loadings(numbers):
    genes = numbers.names("expr:gene", 5 * numbers.n_groups)
    return plotting.LoadingsDisplay(
        numbers.table(genes, numbers.names("f", 1)).squeeze()
    )


def local_enrichment(numbers):
    profile = numbers.genome().assign(ratio=1.0, statistic=np.arange(230))
    peak = pd.Series(
        {"chromosome": "X", "n_local": 12, "ratio": 31.0, "p_adjusted": 0.002}
    )
    name = numbers.name("factor")
    return plotting.LocalEnrichmentDisplay(profile, profile[::9], name, peak)


def phenotype(numbers):
    table = numbers.pairs(
        {"component": [f"sfm{number}" for number in range(6 * numbers.n_groups)]},
        {"phenotype": numbers.names("column", 3)},
        effect=0.4,
        highest=numbers.name("class"),
    )
    n_classes = np.resize([0, 2, 5], len(table))
    return plotting.PhenotypeDisplay(table.assign(n_classes=n_classes))


def retained_genome(numbers):
    retained = numbers.pairs(
        {"component": [f"gsvd{number}" for number in range(numbers.n_groups)]},
        {"block": numbers.names("block", 2)},
        chromosome="8",
        position=1e7,
        loading=1.0,
    )
    return plotting.RetainedGenomeDisplay(retained, numbers.genome())


def retained_heatmap(numbers):
    first, second = numbers.panels(2).items()
    panels = dict([first, (second[0], second[1][::-1])])
    ages = pd.Series(np.arange(50, 62), name=numbers.name("age"))
    return plotting.RetainedHeatmapDisplay(panels, dict.fromkeys(panels, ages))


def roc(numbers):
    labels = numbers.classes(120)
    scores = pd.get_dummies(labels) + numbers.rng.normal(size=(120, numbers.n_groups))
    return plotting.SurvivalRocDisplay.from_predictions(
        labels, scores, name=numbers.name("model"), n_resamples=20
    )


def scree(numbers):
    return plotting.ScreeDisplay(0.3 / np.arange(1, 20 * numbers.n_groups), 3)


def segments(numbers):
    probes = numbers.genome().assign(value=0.1)
    if not numbers.crowded:
        probes = probes[:10]
    found = probes[:1].assign(start=0, end=1e8, segment_mean=0.2)
    return plotting.SegmentsDisplay(probes, found.assign(sample=numbers.name("tumour")))


def signature(numbers):
    values = numbers.table(numbers.names("gene", 300), ["ica0"])["ica0"]
    values.iloc[:6] = 6  # the strongest genes are neighbours
    return plotting.SignatureDisplay(values, 0 * values + 0.2, (-2, 2))


def state_map(numbers):
    states = numbers.points("expr:gene", 200)
    values = pd.Series(np.resize([-1, 0, 1], 200), states.index)
    covariates = numbers.points("clin:stage=", 2 * numbers.n_groups) / 4
    return plotting.StateMapDisplay(
        states, values, covariates, (30, 10), states.index[:6]
    )


def validation(numbers):
    table = numbers.pairs(
        {"model": numbers.names("model", numbers.n_groups // 2)},
        {"cohort": [*numbers.names("cohort", numbers.n_groups), "pooled"]},
        metric="auc",
        time=1825,
        n_patients=1200,
        n_events=345,
        score=0.66,
        score_low=0.58,
        score_high=0.74,
        difference=0.004,
        ci_low=-0.0125,
        ci_high=0.021,
        i_squared=0.3,
        confidence_level=0.95,
    )
    return plotting.ValidationDisplay(table, difference=numbers.crowded)


def variance(numbers):
    factors = [f"sfm{number}" for number in range(76 if numbers.crowded else 2)]
    r2 = numbers.table(factors, numbers.names("block", numbers.n_groups)).abs() / 10
    return plotting.VarianceDisplay(r2)


BUILDERS = {
    "AngularSpectrumDisplay": angular_spectrum,
    "BlockMapDisplay": block_map,
    "ChromosomeHitsDisplay": chromosome_hits,
    "CopyNumberScanDisplay": copy_number_scan,
    "DenoisingDisplay": denoising,
    "EnrichmentDisplay": enrichment,
    "FactorAssociationDisplay": factor_association,
    "FactorHeatmapDisplay": factor_heatmap,
    "FactorMapDisplay": factor_map,
    "GainLossDisplay": gain_loss,
    "HazardRatioDisplay": hazard_ratios,
    "HintonDisplay": hinton,
    "KaplanMeierDisplay": kaplan_meier,
    "LoadingsDisplay": loadings,
    "LocalEnrichmentDisplay": local_enrichment,
    "PhenotypeDisplay": phenotype,
    "RetainedGenomeDisplay": retained_genome,
    "RetainedHeatmapDisplay": retained_heatmap,
    "ScreeDisplay": scree,
    "SegmentsDisplay": segments,
    "SignatureDisplay": signature,
    "StateMapDisplay": state_map,
    "SurvivalCalibrationDisplay": calibration,
    "SurvivalRocDisplay": roc,
    "ValidationDisplay": validation,
    "VarianceDisplay": variance,
}


def label_faults(figure):
    """List the labels that collide or stray, and the keys that cover the data."""
    boxes = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes[text] = Text.get_window_extent(text, renderer).padded(-0.25)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    assert boxes
    faults = [
        f"{text.get_text()!r} leaves the figure"
        for text, box in boxes.items()
        if not (figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1))
    ]
    faults += [
        f"{first.get_text()!r} covers {second.get_text()!r}"
        for first, second in combinations(boxes, 2)
        if boxes[first].overlaps(boxes[second])
    ]
    bars = [bar.bbox for ax in figure.axes for bar in ax.child_axes]
    faults += [
        f"{text.get_text()!r} covers a colour bar"
        for text, box in boxes.items()
        if box.count_overlaps(bars)
    ]
    for ax in figure.axes:
        if ax.get_legend() is not None:
            box = ax.get_legend().get_window_extent()
            curves = [
                line.get_transform().transform_path(line.get_path())
                for line in ax.lines
            ]
            if box.overlaps(ax.bbox) and (
                ax.collections
                or ax.images
                or any(path.intersects_bbox(box, filled=False) for path in curves)
            ):
                faults.append("the legend covers the data")
    return faults


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("crowded", [False, True], ids=["plain", "crowded"])
@pytest.mark.parametrize("name", plotting.__all__)
def test_no_label_covers_another_or_leaves_the_figure(name, crowded):
    display = BUILDERS[name](Numbers(crowded))
    assert type(display) is getattr(plotting, name)
    assert label_faults(display.plot().figure_) == []


def test_the_legend_of_many_models_makes_way_for_their_curves():
    numbers = Numbers(crowded=True)
    ax = None
    for name, power in zip(numbers.names("model", 4), (0.3, 0.6, 1, 2), strict=True):
        fpr = np.linspace(0, 1, 20)
        display = plotting.SurvivalRocDisplay(fpr, fpr**power, 0.7, 5, name, (0.6, 0.8))
        ax = display.plot(ax).ax_
    assert label_faults(ax.figure) == []


def test_displays_share_a_figure_of_the_users_own():
    numbers = Numbers(crowded=False)
    figure = plt.figure(figsize=(10, 9), layout="constrained")
    builders = [roc, kaplan_meier, factor_map, hazard_ratios]
    for part, build in zip(figure.subfigures(2, 2).flat, builders, strict=True):
        build(numbers).plot(part.subplots())
    assert label_faults(figure) == []


def test_a_roc_curve_beside_a_table_of_numbers_at_risk_stays_clear():
    numbers = Numbers(crowded=False)
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
    roc(numbers).plot(left)
    kaplan_meier(numbers).plot(right)
    assert label_faults(figure) == []


def test_a_name_without_room_is_reported():
    _, ax = plt.subplots(figsize=(2, 2))
    with pytest.warns(UserWarning, match="no room to name"):
        state_map(Numbers(crowded=True)).plot(ax)


def test_the_check_sees_each_kind_of_fault():
    figure, ax = plt.subplots()
    ax.plot([0, 1], [0, 1], label="line")
    ax.legend(loc="upper right")
    ax.text(0.2, 0.8, "first")
    ax.text(0.21, 0.8, "second")
    ax.text(1.2, 0.1, "outside")
    assert label_faults(figure) == [
        "'outside' leaves the figure",
        "'first' covers 'second'",
        "the legend covers the data",
    ]
