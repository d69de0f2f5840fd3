import numpy as np
import pandas as pd
import pytest

from sklearn_omics.survival import CoxRegression, survival_target

X = pd.DataFrame({"expr:A": [1.0, 2, 3], "expr:B": [0.0, 1, 0]}, ["a", "b", "c"])


def target(status, times=(5, 6, 7), **kwargs):
    clinical = pd.DataFrame({"status": status, "days": times}, X.index)
    return survival_target(X, clinical[::-1], time="days", event="status", **kwargs)


@pytest.mark.parametrize(
    ("status", "event_value"),
    [
        ([1, 0, 1], None),
        ([True, False, True], None),
        (["1:DECEASED", "0:LIVING", "1:DECEASED"], None),
        ([2, 1, 2], 2),
        (["Dead", "Alive", "Relapsed"], ["Dead", "Relapsed"]),
    ],
)
def test_codings(status, event_value):
    _, y = target(status, event_value=event_value, time_scale=2)
    assert y.tolist() == [(True, 10), (False, 12), (True, 14)]


def test_it_says_what_it_dropped():
    with pytest.warns(UserWarning, match=r"kept 1 of 3.*'b', 'c'"):
        kept, y = target([1, np.nan, 0], [5, 6, np.nan])
    assert kept.index.tolist() == ["a"]
    assert len(y) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"status": [1, 2, 2]}, "event_value"),
        ({"status": [0, 0, 0]}, "no events"),
        ({"status": [1, 1, 0], "times": [5, -1, 2]}, "'b' has a negative time"),
        ({"status": [1, 1, 0], "times": [5, "soon", 2]}, "'b'"),
        ({"status": ["Dead", "dead ", "Alive"], "event_value": "Dead"}, "spelling"),
        ({"status": ["Dead", "Dead", "Alive"], "event_value": "x"}, "'Alive'"),
    ],
)
def test_bad_outcomes_name_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        target(**arguments)


def test_bad_tables_name_the_cause():
    clinical = pd.DataFrame({"status": 1, "days": [5, 6, 7]}, X.index)
    columns = {"time": "days", "event": "status"}
    with pytest.raises(ValueError, match="X is transposed"):
        survival_target(X.T.add_prefix("expr:"), clinical, **columns)
    with pytest.raises(ValueError, match="outcome itself, as 'clin:days'"):
        survival_target(X.assign(**{"clin:days": 1}), clinical, **columns)
    with pytest.raises(ValueError, match="Did you mean 'days'"):
        survival_target(X, clinical, time="day", event="status")
    with pytest.raises(ValueError, match="same order"):
        CoxRegression(1.0).fit(X, clinical[::-1])


def test_an_unknown_status_is_not_censoring():
    clinical = pd.DataFrame(
        {
            "days": [1, 2, 3, "[Not Available]", 5],
            "status": ["Dead", "Alive", "Unknown", "Dead", "Lost"],
        }
    )
    with pytest.warns(UserWarning, match=r"kept 3 of 5|'Alive', 'Lost'") as caught:
        _, y = survival_target(
            clinical[[]].assign(a=1),
            clinical,
            time="days",
            event="status",
            event_value="Dead",
        )
    assert (y.tolist(), len(caught)) == ([(True, 1), (False, 2), (False, 5)], 2)
