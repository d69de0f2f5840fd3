"""Outcomes as archives give them."""

import numpy as np
import pandas as pd
import pytest

from sklearn_omics import join_blocks
from sklearn_omics.survival import survival_target

SPLIT = pd.DataFrame(
    {
        "vital_status": ["Dead"] * 3 + ["Alive"] * 3,
        "days_to_death": ["100", "200", "400", "'--", "'--", "'--"],
        "days_to_last_follow_up": ["'--", "'--", "350", "900", "1200", "2000"],
    },
    list("ABCDEF"),
)
GENE = pd.DataFrame({"gene": [0.3, 0.1, 0.7, 0.2, 0.9, 0.4]}, SPLIT.index)
DEATH = {"event": "vital_status", "event_value": "Dead"}
OS = {"time": "os_days", "event": "os_event"}


def test_each_patient_gets_the_first_time_that_is_present():
    times = ["days_to_death", "days_to_last_follow_up"]
    _, y = survival_target(GENE, SPLIT, time=times, **DEATH)
    assert y["time"].tolist() == [100, 200, 400, 900, 1200, 2000]
    assert y["event"].sum() == 3


@pytest.mark.parametrize("time", ["days_to_death", "days_to_last_follow_up"])
def test_dropping_patients_by_their_status_is_refused(time):
    with pytest.raises(ValueError, match=r"bias survival.*time=\["):
        survival_target(GENE, SPLIT, time=time, **DEATH)


def test_a_status_that_is_blank_for_the_censored_is_refused():
    clinical = SPLIT.assign(
        days=[10, 20, 40, 90, 120, 200], dead=[1, 1, 1] + [None] * 3
    )
    with pytest.raises(ValueError, match="only for events"):
        survival_target(GENE, clinical, time="days", event="dead")


@pytest.mark.parametrize("name", ["censorship", "Censored", "CNSR", "is_alive"])
def test_a_column_that_marks_censoring_is_asked_about(name):
    clinical = SPLIT.assign(months=[5, 60, 72, 80, 90, 95], **{name: [0] + [1] * 5})
    with pytest.raises(ValueError, match="event_value="):
        survival_target(GENE, clinical, time="months", event=name)
    _, y = survival_target(GENE, clinical, time="months", event=name, event_value=0)
    assert y["event"].sum() == 1


def test_impossible_times_are_all_named_at_once():
    clinical = SPLIT.assign(days=[-7, -2, -np.inf, 100, 5, 6])
    with pytest.raises(ValueError, match="'A', 'B', 'C' have a negative or infinite"):
        survival_target(GENE, clinical, time="days", **DEATH)


@pytest.mark.parametrize("convert", [list, pd.to_datetime])
def test_dates_are_to_be_subtracted(convert):
    clinical = SPLIT.assign(seen=convert([f"200{year}-01-01" for year in range(6)]))
    with pytest.raises(ValueError, match=r"not dates.*Subtract the date"):
        survival_target(GENE, clinical, time="seen", **DEATH)


def test_a_second_endpoint_is_named_even_in_four_patients():
    days = [100, 900, 300, 1500]
    clinical = pd.DataFrame(
        {"age": [60, 55, 70, 48], "OS": [1, 0, 1, 0], "OS.time": days}, list("ABCD")
    ).assign(**{"DSS": [1, 0, 0, 0], "DSS.time": days})
    X = clinical[["age", "DSS", "DSS.time"]]
    with pytest.raises(ValueError, match=r"values, 'DSS', 'DSS.time' in X"):
        survival_target(X, clinical, time="OS.time", event="OS")
    meant = ["DSS", "DSS.time"]
    kept, _ = survival_target(
        X, clinical, time="OS.time", event="OS", not_endpoints=meant
    )
    assert kept.equals(X)


@pytest.mark.filterwarnings("ignore:survival_target kept")
@pytest.mark.parametrize("name", ["breast_tcga", "liver_tcga", "adrenal_tcga"])
def test_another_endpoint_is_recognised_by_its_values_alone(cohort, name):
    data = cohort(name)
    clinical = data.clinical
    for column in [
        clinical["pfi_days"],
        (clinical["pfi_days"] / 30.44).round(1),
        clinical["pfi_event"],
        clinical["pfi_event"].map({0: "no", 1: "yes"}),
        clinical["os_days"].where(clinical["os_event"] == 1),
        1 - clinical["os_event"],
    ]:
        X = join_blocks({"expr": data.expression, "clin": column.rename("x")})
        with pytest.raises(ValueError, match="values, 'clin:x' in X"):
            survival_target(X, clinical, **OS)


@pytest.mark.filterwarnings("ignore:survival_target kept")
@pytest.mark.parametrize(
    ("name", "endpoint"),
    [
        ("breast_tcga", OS),
        ("liver_tcga", OS),
        ("adrenal_tcga", OS),
        ("breast_jive", OS),
        ("cll", {"time": "ttt_years", "event": "ttt_event"}),
        ("prognosis/tcga_blca", {"time": "time", "event": "event"}),
    ],
)
def test_real_markers_and_covariates_are_no_endpoints(cohort, name, endpoint):
    data = cohort(name)
    clinical = data.clinical
    outcomes = clinical.filter(regex="_days|_years|event|^time$").columns
    blocks = {
        key: data[key] for key in data if "mutation" in key or key == "expression"
    }
    X = join_blocks(blocks | {"clin": clinical.drop(columns=outcomes)})
    assert survival_target(X, clinical, **endpoint)[0].shape[1] == X.shape[1]


def test_counts_and_stages_do_not_pass_for_whole_years():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.poisson(3, (200, 300))).add_prefix("count")
    years = np.ceil(rng.exponential(3, 200)).clip(max=5)
    clinical = pd.DataFrame({"years": years, "dead": years < 5})
    assert survival_target(X, clinical, time="years", event="dead")[0].shape == (
        200,
        300,
    )


def test_a_last_visit_may_not_hide_a_later_death():
    times = ["days_to_last_follow_up", "days_to_death"]
    with pytest.raises(ValueError, match="List 'days_to_death' first"):
        survival_target(GENE, SPLIT, time=times, **DEATH)


def test_a_status_of_being_free_of_disease_is_asked_about():
    clinical = GENE.assign(days=[1, 2, 3, 4, 5, 6], disease_free=[0, 0, 1, 1, 1, 1])
    columns = {"time": "days", "event": "disease_free"}
    with pytest.raises(ValueError, match="event_value="):
        survival_target(GENE, clinical, **columns)
    assert (
        survival_target(GENE, clinical, **columns, event_value=0)[1]["event"].sum() == 2
    )


@pytest.mark.parametrize("blank", [None, "[Not Applicable]"])
def test_a_cause_of_death_among_the_features_is_refused(blank):
    rng = np.random.default_rng(0)
    dead = np.arange(60) < 20
    clinical = pd.DataFrame({"os_days": rng.exponential(900, 60), "os_event": dead})
    cause = pd.Series(rng.choice(["tumour", "heart", "other"], 60))
    X = pd.DataFrame({"cause": cause.where(dead, blank), "site": cause.iloc[5:]})
    with pytest.raises(ValueError, match="values, 'cause' in X"):
        survival_target(X, clinical, **OS)


def test_a_small_cohort_knows_a_status_by_its_time_in_the_clinical_table():
    rng = np.random.default_rng(0)
    days = rng.exponential(900, 20)
    progressed = np.arange(20) % 4 == 0
    clinical = pd.DataFrame({"os_days": days, "os_event": np.arange(20) < 6}).assign(
        pfi_days=np.where(progressed, days / 2, days), pfi_event=progressed
    )
    with pytest.raises(ValueError, match="'clin:pfi_event' in X"):
        survival_target(join_blocks({"clin": clinical["pfi_event"]}), clinical, **OS)


SCALES = {
    "log": np.log1p,
    "rounded log of years": lambda days: np.log2(days / 365 + 0.1).round(2),
    "z-score": lambda days: (days - days.mean()) / days.std(),
    "rank": pd.Series.rank,
    "reciprocal": lambda days: 1 / (days + 1),
}


@pytest.mark.filterwarnings("ignore:survival_target kept")
@pytest.mark.parametrize("name", ["breast_tcga", "liver_tcga", "melanoma_tcga"])
@pytest.mark.parametrize(("outcome", "other"), [("os", "pfi"), ("pfi", "os")])
def test_another_endpoint_is_recognised_on_any_scale(cohort, name, outcome, other):
    data = cohort(name)
    days = data.clinical[f"{other}_days"].clip(lower=0)
    columns = {"time": f"{outcome}_days", "event": f"{outcome}_event"}
    alone = data.clinical.loc[data.clinical[columns["time"]] >= 0, [*columns.values()]]
    copies = pd.DataFrame({scale: apply(days) for scale, apply in SCALES.items()})
    X = join_blocks({"expr": data.expression, "patient": copies})
    listed = ", ".join(f"'patient:{scale}'" for scale in SCALES)
    with pytest.raises(ValueError, match=f"values, {listed} in X"):
        survival_target(X, alone, **columns)


def test_classes_of_a_time_are_refused_and_a_strong_marker_is_not():
    rng = np.random.default_rng(0)
    marker = rng.normal(size=80)
    days = rng.exponential(900 * np.exp(-2 * marker))
    relapse = days * np.minimum(rng.uniform(0, 2, 80), 1)
    clinical = pd.DataFrame({"os_days": days, "os_event": True, "relapse": relapse})
    X = pd.DataFrame({"marker": marker, "long": days > 900, "early": relapse < 300})
    with pytest.raises(ValueError, match="values, 'long', 'early' in X"):
        survival_target(X, clinical, **OS)


def test_ordered_classes_of_a_time_are_refused_and_a_stage_is_not():
    rng = np.random.default_rng(0)
    days = rng.exponential(900, 60)
    clinical = pd.DataFrame({"os_days": days, "os_event": True})
    stage = pd.qcut(rng.normal(size=60) - np.log(days), 3, ["I", "II", "III"])
    X = pd.DataFrame({"stage": stage, "quartile": pd.qcut(days, 4)})
    with pytest.raises(ValueError, match="values, 'quartile' in X"):
        survival_target(X, clinical, **OS)
