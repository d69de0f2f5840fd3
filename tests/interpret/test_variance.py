import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import NMF, PCA, FactorAnalysis, FastICA

from sklearn_omics import MultipleFactorAnalysis, SparseFactorModel
from sklearn_omics.interpret import variance_explained


def share_rebuilt(X, rebuilt, scale=1.0):
    errors = (X - X.mean() - (rebuilt - rebuilt.mean(axis=0))) / scale
    return 1 - np.nansum(errors**2) / np.nansum(((X - X.mean()) / scale) ** 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model", [PCA(3, whiten=True), FastICA(3, random_state=0), NMF(3, random_state=0)]
)
def test_shares_add_up_to_what_the_model_rebuilds_of_new_samples(model, study):
    X = study.X - study.X.min()
    model.fit(X[:50])
    rebuilt = model.inverse_transform(model.transform(X[50:]))
    table = variance_explained(model, X[50:], blocks=1)
    assert table["r2"].sum() == pytest.approx(share_rebuilt(X[50:], rebuilt))


def test_factor_analysis_rebuilds_from_its_loadings(study):
    model = FactorAnalysis(3).fit(study.X)
    rebuilt = model.transform(study.X) @ model.components_
    table = variance_explained(model, study.X, blocks=1)
    assert table["r2"].sum() == pytest.approx(share_rebuilt(study.X, rebuilt))


def test_only_observed_cells_count(study):
    model = SparseFactorModel().fit(study.X)
    X = study.X.mask(np.random.default_rng(0).random(study.X.shape) < 0.2)
    scores = np.asarray(model.transform(X))
    table = variance_explained(model, X, blocks=1)
    assert len(table) > 1
    for k, total in enumerate(table["r2"].cumsum(), start=1):
        rebuilt = scores[:, :k] @ model.components_[:k]
        assert total == pytest.approx(share_rebuilt(X, rebuilt, model.scale_))


def test_an_mfa_explains_the_mean_squared_correlation(study):
    mfa = MultipleFactorAnalysis(3).fit(study.X)
    table = variance_explained(mfa, study.X).set_index(["block", "component"])
    for name, score in mfa.project(study.X).items():
        squares = study.X.filter(like="expr:").corrwith(score) ** 2
        assert table.loc[("expr", name), "r2"] == pytest.approx(squares.mean())


def test_a_categorical_block_is_rebuilt_in_full(study):
    classes = np.sign(study.X.filter(like="cna:").iloc[:, :3]).map(
        {1: "up", -1: "down"}.get
    )
    X = classes.join(study.X.iloc[:, :4])
    table = variance_explained(MultipleFactorAnalysis(7).fit(X), X)
    assert_allclose(table.groupby("block")["r2"].sum(), 1)


def test_a_block_that_most_patients_lack_keeps_its_share():
    rng = np.random.default_rng(0)
    factor = np.resize([-1.0, 1.0], (300, 1))  # equally strong in any subset
    values = factor + rng.standard_normal((300, 150))
    X = pd.DataFrame(values, columns=[f"{b}:{j}" for b in "abc" for j in range(50)])
    X.iloc[:210, 100:] = np.nan
    shares = variance_explained(MultipleFactorAnalysis(1).fit(X), X)["r2"]
    assert np.ptp(shares) < 0.05


def test_many_sparse_factors_explain_nothing_of_a_block_of_noise(cohort):
    real = cohort("liver_tcga").expression.iloc[:, ::10].add_prefix("expr:")
    noise = np.random.default_rng(0).standard_normal((len(real), 100))
    X = real.join(pd.DataFrame(noise, real.index).add_prefix("noise:"))
    model = SparseFactorModel().fit(X)
    totals = variance_explained(model, X).groupby("block")["r2"].sum()
    assert model.n_components_ > 10
    assert abs(totals["noise"]) < 0.02
    assert totals["expr"] > 0.3
