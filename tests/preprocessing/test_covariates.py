import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_omics import MultipleFactorAnalysis
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.preprocessing import WithCovariates


@pytest.fixture
def X():
    return pd.DataFrame(
        {
            "expr:A": [1.0, 2, 3, 4],
            "clin:age": [50, 60, 70, 80],
            "clin:stage": ["I", "II", "II", "III"],
            "clin:site": "liver",
        }
    )


def test_gaps_get_training_means_not_the_reference_level(X):
    encoder = WithCovariates().fit(X)
    new = X[:1].assign(**{"clin:age": np.nan, "clin:stage": np.nan})
    with pytest.warns(UserWarning, match="'clin:age', 'clin:stage' were replaced"):
        encoded = encoder.transform(new)
    assert encoded.iloc[0].to_dict() == {
        "expr:A": 1,
        "clin:age": 65,
        "clin:stage=II": 0.5,
        "clin:stage=III": 0.25,
    }


def test_a_lone_row_keeps_the_training_levels(X):
    encoder = WithCovariates().fit(X)
    assert_allclose(encoder.transform(X[3:]), [[4, 80, 0, 1]])
    with pytest.warns(UserWarning, match="clin:stage=IV"):
        encoder.transform(X[3:].assign(**{"clin:stage": "IV"}))
    with pytest.raises(ValueError, match=r"'old'.*clin:age"):
        encoder.transform(X[3:].assign(**{"clin:age": "old"}))


def test_the_transformer_never_sees_the_covariates():
    X = make_multiomics(clinical=True, random_state=0).X
    output = WithCovariates(MultipleFactorAnalysis(2)).fit_transform(X)
    assert output.index.equals(X.index)
    assert_allclose(
        output.iloc[:, :2], MultipleFactorAnalysis(2).fit_transform(X.iloc[:, :-2])
    )


def test_an_absent_block_is_named(X):
    with pytest.raises(ValueError, match="Did you mean 'clin'"):
        WithCovariates(covariates="clinic").fit(X)
