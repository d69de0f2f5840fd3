import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from sklearn_omics import join_blocks
from sklearn_omics.feature_selection import SelectCisCorrelated
from sklearn_omics.preprocessing import CopyNumberDiscretizer, FoldChangeDiscretizer


def test_fold_changes_are_against_training_medians_or_controls():
    train = pd.DataFrame({"expr:a": [1.1, 2.1, 9, np.nan], "clin:sex": list("fmfm")})
    new = train.assign(**{"expr:a": [1.1, 3.0, 3.1, np.nan]})
    states = FoldChangeDiscretizer(block="expr").fit(train).transform(new)
    assert_array_equal(states["expr:a"], [-1, 0, 1, np.nan])
    assert states["clin:sex"].tolist() == list("fmfm")
    controls = FoldChangeDiscretizer(
        4, reference=pd.DataFrame({"a": [0, 1, 5]}), block="expr"
    )
    assert_array_equal(controls.fit(train).transform(new)["expr:a"], [0, 1, 1, np.nan])


def test_copy_number_takes_more_cuts():
    states = CopyNumberDiscretizer([-1, -0.2, 0.2, 1]).fit_transform(
        [[-3, -0.2, 0.19, 0.5, 1, np.nan]]
    )
    assert_array_equal(states, [[-2, -1, 0, 1, 2, np.nan]])


@pytest.mark.parametrize(
    ("step", "level", "message"),
    [
        (FoldChangeDiscretizer(), 500, "log2 scale"),
        (FoldChangeDiscretizer(reference=None), 8, "reference='median'"),
        (FoldChangeDiscretizer(reference=pd.Series({"x0": 1.0})), 0, "lacks 'x1'"),
        (CopyNumberDiscretizer(), 2, "no log ratios"),
        (CopyNumberDiscretizer(-0.2), 0, "positive number"),
    ],
)
def test_data_on_the_wrong_scale_are_refused(step, level, message):
    with pytest.raises(ValueError, match=message):
        step.fit(level + np.random.default_rng(0).random((30, 40)))


@pytest.fixture
def log_ratios():
    """Thirty centred genomes, in which a fifth of the runs of genes are altered."""
    rng = np.random.default_rng(0)
    states = rng.choice([-1, 0, 1], (30, 60), p=[0.1, 0.8, 0.1]).repeat(10, axis=1)
    values = 0.6 * states + rng.normal(0, 0.03, states.shape)
    return pd.DataFrame(values).add_prefix("gene"), states


@pytest.mark.parametrize(
    "offsets",
    [-0.3, 0.15, np.linspace(-0.35, 0.35, 30), np.eye(30)[3] * 0.5],
    ids=["all", "slightly", "each its own", "one array"],
)
def test_uncentred_arrays_are_refused_or_centred(log_ratios, offsets):
    X, states = log_ratios
    uncentred = X.add(offsets, axis=0)
    with pytest.raises(ValueError, match=r"not centred.*center=True"):
        CopyNumberDiscretizer().fit(uncentred)
    with pytest.raises(ValueError, match="not centred"):
        CopyNumberDiscretizer().fit(X).transform(uncentred)
    centring = CopyNumberDiscretizer(center=True).fit(uncentred)
    assert_array_equal(centring.transform(uncentred), states)
    assert_array_equal(centring.transform(uncentred[3:4]), states[3:4])


def test_a_small_panel_is_judged_by_its_peak_at_zero(log_ratios):
    panel = log_ratios[0].iloc[:, ::20]
    with pytest.raises(ValueError, match="not centred"):
        CopyNumberDiscretizer().fit(panel - 0.3)
    amplicon = panel.add(1.5 * (np.arange(30) < 18), axis=0)
    assert (CopyNumberDiscretizer().fit_transform(amplicon)[:18] == 1).all(axis=None)
    assert (
        CopyNumberDiscretizer(center=False).fit_transform(panel + 3).min(axis=None) == 1
    )


@pytest.mark.parametrize("shape", [(30, 600), (4, 3), (1, 600)])
def test_absolute_copies_are_refused_at_any_size(log_ratios, shape):
    X = log_ratios[0].iloc[: shape[0], : shape[1]]
    for copies in (2 * 2**X, (2 * 2**X).round()):
        with pytest.raises(ValueError, match=r"log2\(copies / 2\)"):
            CopyNumberDiscretizer().fit(copies)
    if shape[1] == 600:
        with pytest.raises(ValueError, match="no log ratios"):
            CopyNumberDiscretizer().fit(X).transform(copies)


def test_methylation_betas_are_refused_and_m_values_are_not(cohort):
    betas = cohort("breast_jive").methylation
    for table in (betas, betas.iloc[:, :3]):
        with pytest.raises(ValueError, match="M-values"):
            FoldChangeDiscretizer().fit(table)
    states = FoldChangeDiscretizer().fit_transform(np.log2(betas / (1 - betas)))
    assert 0.1 < (states != 0).mean(axis=None) < 0.6


@pytest.mark.parametrize(
    "name", ["liver_tcga", "melanoma_tcga", "breast_tcga", "adrenal_tcga"]
)
def test_real_cohorts_pass_in_every_fold(cohort, name):
    data = cohort(name)
    expression = data.expression
    if name == "adrenal_tcga":
        expression = np.log2(expression + 1)
    X = join_blocks({"expr": expression, "cna": data.copy_number})
    steps = [FoldChangeDiscretizer(block="expr"), CopyNumberDiscretizer(block="cna")]
    selected = SelectCisCorrelated(20).fit_transform(X)
    for table in (X.iloc[:, ::4], selected):
        for train, test in KFold(3, shuffle=True, random_state=0).split(table):
            model = make_pipeline(*steps).fit(table.iloc[train])
            values = table.iloc[test].filter(like="cna:")
            states = model.transform(table.iloc[test])[values.columns]
            assert_array_equal(states, np.sign(values) * (values.abs() >= 0.2))


def test_controls_are_matched_by_gene_and_saved_as_medians():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(8, 2, (6, 3)), columns=["e:TP53", "e:MYC", "e:EGFR"])
    controls = pd.DataFrame(
        rng.normal(8, 1, (4, 3)),
        [f"donor{number}" for number in range(4)],
        ["EGFR|1956", "TP53|7157", "MYC|4609"],
    )
    model = FoldChangeDiscretizer(reference=controls.assign(site="ward")).fit(X)
    assert_array_equal(model.reference_, controls.median().iloc[[1, 2, 0]])
    saved = pickle.dumps(model)
    for secret in (b"donor", b"ward", controls.iloc[0, 0].tobytes()):
        assert secret not in saved
    assert_array_equal(pickle.loads(saved).fit_transform(X), model.transform(X))
    assert len(model.reference) == 4


@pytest.mark.parametrize(
    ("name", "offset"), [("glioma", -0.2), ("breast_pollack", -0.15)]
)
def test_noisy_real_arrays_are_refused_only_off_centre(cohort, name, offset):
    arrays = cohort(name).cgh
    CopyNumberDiscretizer().fit_transform(arrays)
    with pytest.raises(ValueError, match="not centred"):
        CopyNumberDiscretizer().fit(arrays + offset)
