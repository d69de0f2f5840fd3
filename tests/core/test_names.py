import numpy as np
import pandas as pd
import pytest

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics._core.names import cache_by_names, default_names, same_names
from sklearn_omics._core.table import as_table


def names(*labels):
    return np.array(labels, dtype=object)


def test_names_are_compared_by_value_and_in_order():
    rebuilt = names("".join(["TP", "53"]), "MYC")
    assert same_names(names("TP53", "MYC"), rebuilt)
    assert same_names(names("MYC", "TP53")[::-1], rebuilt)
    assert not same_names(names("MYC", "TP53"), rebuilt)
    assert not same_names(names("TP53"), rebuilt)


def test_the_cache_keeps_the_latest_names_and_notices_an_edit_in_place():
    calls = []

    @cache_by_names(2)
    def joined(columns):
        calls.append("".join(columns))
        return calls[-1]

    edited = names("a", "b")
    assert joined(edited) == "ab"
    edited[0] = "c"
    assert joined(edited) == "cb"
    for labels in ("ab", "de", "ab", "cb"):
        assert joined(names(*labels)) == labels
    assert calls == ["ab", "cb", "de", "cb"]


def test_default_names_are_the_callers_own():
    default_names(2)[0] = "edited"
    assert default_names(2).tolist() == ["x0", "x1"]


def test_a_number_and_its_text_are_one_name():
    with pytest.raises(ValueError, match="duplicated: '7157'"):
        as_table(pd.DataFrame([[1.0, 2.0]], columns=[7157, "7157"]))


def test_a_column_may_be_called_obs_names():
    assert as_table(pd.DataFrame({"obs_names": [1.0]})).shape == (1, 1)


def test_blocks_of_two_precisions_share_their_names_with_the_model():
    values = np.random.default_rng(0).standard_normal((10, 4))
    blocks = {"meth": pd.DataFrame(values, dtype="f4"), "expr": pd.DataFrame(values)}
    X = join_blocks(blocks)
    assert MultipleFactorAnalysis(2).fit(X).feature_names_in_[5] is X.columns[5]
