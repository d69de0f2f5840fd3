import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from sklearn_omics.preprocessing import SignatureScorer

GENES = ["gene1", "gene2", "gene5"]


def z_scores(X):
    genes = X[[f"expr:{gene}" for gene in GENES]]
    return (genes - genes.mean()) / genes.std(ddof=0)


def test_a_list_gives_the_mean_z_score_of_the_observed_genes(study):
    X = study.X.copy()
    X.iloc[0, 1] = np.nan
    scores = SignatureScorer({"s": [*GENES, "absent"]}, block="expr").fit_transform(X)
    assert_allclose(scores["s"], z_scores(X).mean(axis=1))


def test_weights_give_the_least_squares_amount(study):
    weights = np.array([2, -1, 0.5])
    scorer = SignatureScorer(
        {"s": dict(zip(GENES, weights, strict=True))}, block="expr"
    )
    expected = np.linalg.lstsq(weights[:, None], z_scores(study.X).T)[0][0]
    assert_allclose(scorer.fit_transform(study.X)["s"], expected)


def test_learnt_weights_give_the_first_principal_component(study):
    scorer = SignatureScorer({"s": GENES}, block="expr", learn_weights=True)
    scores, first = (
        scorer.fit_transform(study.X)["s"],
        PCA(1).fit_transform(z_scores(study.X)),
    )
    assert_allclose(scores.abs(), np.abs(first[:, 0]) / first.std())
    assert scores.corr(z_scores(study.X).mean(axis=1)) > 0


def test_absent_genes_are_reported(study):
    with pytest.warns(UserWarning, match=r"'other'.*'TP53'.*left out"):
        scorer = SignatureScorer({"s": GENES[:1], "other": ["TP53"]}, block="expr").fit(
            study.X
        )
    assert scorer.coverage_.tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"'patient0' has none.*'s'"):
        scorer.transform(study.X.assign(**{"expr:gene1": np.nan}))
