"""Save a fitted model of every estimator: ``python -m tests.saved.models``.

Each file holds the model, new patients, and what the model made of them. A file that
exists is left alone, because it stands for the models that users have saved.
"""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    feature_selection,
    join_blocks,
    preprocessing,
    survival,
)
from sklearn_omics._core.saving import FORMAT_VERSION
from sklearn_omics.datasets import make_sparse_factors
from sklearn_omics.datasets._multiomics import simulate_survival

FOLDER = Path(__file__).parent
N_TRAINING = 50


def outputs(model, X):
    """Return, by method, what a model makes of some patients."""
    results = {
        method: getattr(model, method)(X)
        for method in ("transform", "project", "predict", "score_samples")
        if hasattr(model, method)
    }
    if hasattr(model, "predict_survival_function"):
        curves = model.predict_survival_function(X)
        results["survival"] = [curve.y for curve in curves]
    return {method: np.asarray(value, np.float64) for method, value in results.items()}


def cases():
    """Return the outcome, and by name an estimator with its table."""
    data = make_sparse_factors(55, n_features=128, n_factors=3, random_state=0)
    rng, genes = np.random.default_rng(0), data.X.columns[:64]
    y = simulate_survival(data.factors[0].to_numpy(), 0.3, rng)
    expression = data.X[genes]
    copy_number = 0.3 * (expression + rng.normal(size=expression.shape))
    copy_number.iloc[::2, 10:30] += 1
    clinical = pd.DataFrame(
        {"age": rng.normal(60, 9, 55), "stage": rng.choice(["I", "II", "III"], 55)},
        data.X.index,
    )
    X = join_blocks({"expr": expression, "cna": copy_number})
    mixed = join_blocks({"expr": expression, "cna": copy_number, "clin": clinical})
    positions = pd.DataFrame(
        {"chromosome": np.repeat([1, 2], 32), "position": 1e6 * np.arange(64)}, genes
    )
    mfa, cox = MultipleFactorAnalysis(3), survival.CoxRegression(1)
    covariates = preprocessing.WithCovariates(mfa, covariates=["clin"])
    sampler = SparseFactorModel(solver="gibbs", random_state=0)
    on_cna = {"block": "cna"}
    estimators = [
        (MultipleFactorAnalysis(3), mixed),
        (MCASupplementary(3), np.sign(X.round())),
        (SparseFactorModel(random_state=0), X),
        (EnsembleICA(3, random_state=0), X),
        (WaveletGSVDShaving(), X),
        (feature_selection.SelectFeatures(feature_selection.cox_score, k=5), X),
        (feature_selection.SelectCisCorrelated(5), X),
        (preprocessing.CohortAligner(), X),
        (covariates, mixed),
        (preprocessing.LogCPM(), np.exp(4 + expression).round()),
        (preprocessing.FoldChangeDiscretizer(block="expr"), X),
        (preprocessing.CopyNumberDiscretizer(**on_cna), X),
        (preprocessing.CircularBinarySegmentation(positions, **on_cna), X),
        (preprocessing.WaveletDenoiser(**on_cna), X),
        (preprocessing.SignatureScorer({"first": list(genes[:10])}), expression),
        (survival.CoxRegression(1), X.iloc[:, :6]),
        (survival.BlockRidgeCox(), X),
        (survival.Pelora(2, horizon="median"), X),
        (make_pipeline(preprocessing.CohortAligner(), mfa, cox), mixed),
    ]
    named = {type(estimator).__name__: (estimator, X) for estimator, X in estimators}
    return y, named | {"SparseFactorModel-gibbs": (sampler, expression)}


if __name__ == "__main__":
    (folder := FOLDER / f"format{FORMAT_VERSION}").mkdir(exist_ok=True)
    y, named = cases()
    for name, (estimator, X) in named.items():
        if not (path := folder / f"{name}.joblib").exists():
            model, new = estimator.fit(X[:N_TRAINING], y[:N_TRAINING]), X[N_TRAINING:]
            joblib.dump((model, new, outputs(model, new)), path, compress=("xz", 6))
