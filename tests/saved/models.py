"""Save a fitted model of every estimator: ``python -m tests.saved.models``.

Each file holds the model, new patients, and what the model made of them. A file that
exists is left alone, because it stands for the models that users have saved.
Run it under the newest pandas.
"""

import warnings
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    feature_selection,
    interpret,
    join_blocks,
    metrics,
    preprocessing,
    survival,
)
from sklearn_omics.annotation import GeneSets
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.model_selection import LeavePairOut

FOLDER = Path(__file__).parent
N_TRAINING = 50
N_GENES = 32
HORIZONS = [200.0, 500.0]
METHODS = ("transform", "project", "predict", "predict_proba", "score_samples")


def outputs(model, X):
    """Return, by name, the numbers that a model gives for some patients."""
    results = {
        method: getattr(model, method)(X)
        for method in METHODS
        if hasattr(model, method)
    }
    final = getattr(model, "best_estimator_", model)
    if hasattr(final, "predict_survival_function"):
        results["survival"] = [curve.y for curve in final.predict_survival_function(X)]
        report = interpret.risk_report(model, X, times=HORIZONS)
        results["event_by_500"] = report["event_by_500"]
        results["risk_group"] = report["risk_group"].cat.codes
    final = final[-1] if hasattr(final, "steps") else final
    if isinstance(final, survival.CoxRegression | survival.BlockRidgeCox):
        summary = final.summary().select_dtypes("number").dropna(axis=1)
        results |= {f"summary {name}": column for name, column in summary.items()}
        if "p_value" in summary:
            results["global_tests"] = final.global_tests()[["statistic", "p_value"]]
    return {name: numbers(value) for name, value in results.items()}


def numbers(output):
    """Return an output as an array, without its text columns."""
    if isinstance(output, pd.DataFrame):
        output = output.select_dtypes("number")
    return np.asarray(output, np.float64)


@cache
def cohort():
    """Return expression, copy number, clinical data and outcomes of 55 patients."""
    rng = np.random.default_rng(0)
    n_samples = N_TRAINING + 5
    ids = [f"patient-{number}" for number in range(n_samples)]
    genes = [f"gene{number}" for number in range(N_GENES)]
    factors = rng.laplace(size=(n_samples, 3))
    signal = factors.repeat(8, axis=1) * rng.uniform(0.8, 1.5, 24)
    expression = pd.DataFrame(rng.normal(0, 0.6, (n_samples, N_GENES)), ids, genes)
    expression.iloc[:, :24] += signal
    copy_number = 0.1 * (expression + rng.normal(size=expression.shape))
    copy_number.iloc[::2, 4:12] += 0.8
    clinical = pd.DataFrame(
        {
            "age": rng.normal(60, 9, n_samples),
            "sex": rng.integers(2, size=n_samples),
            "stage": rng.choice(["I", "II", "III"], n_samples),
        },
        ids,
    )
    risk = 0.6 * factors[:, 0] + 0.04 * (clinical["age"].to_numpy() - 60)
    death = rng.exponential(700 * np.exp(-risk))
    loss = rng.uniform(300, 2500, n_samples)
    y = Surv.from_arrays(death < loss, np.ceil(np.minimum(death, loss) / 10) * 10)
    return expression, copy_number, clinical, y


@cache
def tables():
    """Return the table of the two omics blocks, and the same with clinical data."""
    expression, copy_number, clinical, _ = cohort()
    omics = {"expr": expression, "cna": copy_number}
    return join_blocks(omics), join_blocks(omics | {"clin": clinical})


def single_estimators():
    """Return by name an estimator of each class, with its table."""
    expression = cohort()[0]
    X, mixed = tables()
    genes = expression.columns
    positions = pd.DataFrame(
        {"chromosome": np.repeat([1, 2], 16), "position": 1e6 * np.arange(32)}, genes
    )
    mfa = MultipleFactorAnalysis(3)
    estimators = [
        (mfa, mixed),
        (MCASupplementary(3), np.sign(X.round())),
        (SparseFactorModel(random_state=0), X),
        (EnsembleICA(3, random_state=0), X),
        (WaveletGSVDShaving(), X),
        (feature_selection.SelectFeatures(feature_selection.cox_score, k=5), X),
        (feature_selection.SelectCisCorrelated(5), X),
        (preprocessing.BatchCorrector("clin:stage", block="expr"), mixed),
        (preprocessing.CohortAligner(), X),
        (preprocessing.WithCovariates(mfa, covariates=["clin"]), mixed),
        (preprocessing.LogCPM(), np.exp(6 + expression / 2).round()),
        (preprocessing.FoldChangeDiscretizer(block="expr"), X),
        (preprocessing.CopyNumberDiscretizer(block="cna"), X),
        (preprocessing.CircularBinarySegmentation(positions, block="cna"), X),
        (preprocessing.WaveletDenoiser(positions=positions, block="cna"), X),
        (preprocessing.SignatureScorer({"first": list(genes[:10])}), expression),
        (survival.CoxRegression(1), X.iloc[:, :6]),
        (survival.BlockRidgeCox(), X),
        (BlockRidgeClassifier(), mixed),
        (survival.Pelora(2, horizon="median"), X),
    ]
    return {type(estimator).__name__: (estimator, X) for estimator, X in estimators}


def variants():
    """Return by name the estimators whose parameters give them other state."""
    expression, _, clinical, _ = cohort()
    X, mixed = tables()
    genes = expression.columns
    states = np.sign(expression.round()).assign(
        age=clinical["age"], stage=clinical.stage
    )
    gapped = mixed.copy()
    gapped.iloc[::7, :9] = np.nan
    doubtful = mixed.rename(columns=lambda name: name.replace("clin", "clin_data"))
    sets = GeneSets({"first": genes[:8]}, descriptions={"first": "The first genes"})
    weights = pd.DataFrame({"slope": np.linspace(-1, 1, 32)}, genes)
    controls = expression[:6].set_axis([f"control-{letter}" for letter in "abcdef"])
    variance = partial(feature_selection.variance_score)
    return {
        "BlockRidgeCox-covariates": (survival.BlockRidgeCox(), gapped),
        "CoxRegression-default": (survival.CoxRegression(), clinical),
        "CoxRegression-strata": (survival.CoxRegression(strata="stage"), clinical),
        "CoxRegression-unpenalized": (
            survival.CoxRegression(5, ties="breslow", unpenalized="clin"),
            mixed,
        ),
        "EnsembleICA-default": (EnsembleICA(), expression),
        "FoldChangeDiscretizer-controls": (
            preprocessing.FoldChangeDiscretizer(reference=controls),
            expression,
        ),
        "MCASupplementary-supplementary": (
            MCASupplementary(supplementary=["age", "stage"]),
            states,
        ),
        "MultipleFactorAnalysis-default": (MultipleFactorAnalysis(), X),
        "MultipleFactorAnalysis-supplementary": (
            MultipleFactorAnalysis(2, supplementary="clin"),
            gapped,
        ),
        "Pelora-clinical": (survival.Pelora(3, horizon=500, clinical="clin"), mixed),
        "SelectFeatures-partial": (
            feature_selection.SelectFeatures(variance, k=5, block="expr"),
            mixed,
        ),
        "SignatureScorer-sets": (preprocessing.SignatureScorer(sets), expression),
        "SignatureScorer-weights": (preprocessing.SignatureScorer(weights), expression),
        "SparseFactorModel-design": (
            SparseFactorModel(design="clin:stage", random_state=0),
            mixed.drop(columns=["clin:age", "clin:sex"]),
        ),
        "SparseFactorModel-gibbs": (
            SparseFactorModel(solver="gibbs", random_state=0),
            expression,
        ),
        "Pipeline-clin_data-adapted": (
            make_pipeline(
                preprocessing.CohortAligner(),
                survival.BlockRidgeCox(covariates="clin_data"),
            ),
            doubtful,
        ),
    }


def whole_models():
    """Return by name the Pipelines and searches."""
    X, mixed = tables()
    aligner = preprocessing.CohortAligner

    def main_job():
        mfa = preprocessing.WithCovariates(MultipleFactorAnalysis(2))
        return make_pipeline(aligner(), mfa, survival.CoxRegression())

    def search(**settings):
        grid = {"withcovariates__transformer__n_components": [1, 2]}
        return GridSearchCV(main_job(), grid, cv=2, **settings)

    scorers = {
        "concordance": metrics.concordance_scorer,
        "uno": metrics.make_uno_scorer(500),
        "auc": metrics.make_auc_scorer(HORIZONS),
        "brier": metrics.make_brier_scorer(HORIZONS),
    }
    selection = make_pipeline(
        feature_selection.SelectFeatures(feature_selection.cox_score, k=3),
        survival.CoxRegression(1),
    )
    scores = [feature_selection.variance_score, feature_selection.cox_score]
    pairs = GridSearchCV(survival.CoxRegression(), {"alpha": [10]}, cv=LeavePairOut())
    return {
        "Pipeline": (
            make_pipeline(
                aligner(), MultipleFactorAnalysis(3), survival.CoxRegression(1)
            ),
            mixed,
        ),
        "Pipeline-default": (main_job(), mixed),
        "Pipeline-adapted": (main_job(), mixed),
        "search-default": (search(), mixed),
        "search-scorers": (search(scoring=scorers, refit="concordance"), mixed),
        "search-functions": (
            GridSearchCV(selection, {"selectfeatures__score_func": scores}, cv=2),
            X,
        ),
        "search-pairs": (pairs, X.iloc[:, :1]),
    }


def cases():
    """Return by name an unfitted model and its table."""
    return single_estimators() | variants() | whole_models()


@cache
def fitted(name):
    """Return a fitted model, and new patients for it. Do not change either."""
    model, X = cases()[name]
    n_training = 8 if name == "search-pairs" else N_TRAINING
    y = cohort()[3]
    if isinstance(model, BlockRidgeClassifier):
        y = np.digitize(X["expr:gene0"], [-0.5, 0.5])
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[:n_training], y[:n_training])
    if name.endswith("-adapted"):
        X = X.copy()
        X.iloc[:, : 2 * N_GENES] = 3 * X.iloc[:, : 2 * N_GENES] + 8
        X.iloc[:, 2 * N_GENES] += 15  # an older cohort
        model = preprocessing.adapt_to_cohort(model, X[10:])
    return model, X[N_TRAINING:]


def save(name, path):
    """Write a model's file. Its patients are plain lists, which any pandas opens."""
    model, X = fitted(name)
    joblib.dump(
        (model, X.to_dict("tight"), outputs(model, X)), path, compress=("xz", 6)
    )


def load(path):
    """Return a file's model, its patients, and what the model made of them."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to unpickle estimator")
        model, X, expected = joblib.load(path)
    X = pd.DataFrame.from_dict(X, "tight") if isinstance(X, dict) else X
    return model, X, expected


if __name__ == "__main__":
    folder = FOLDER / f"format{fitted('CohortAligner')[0].format_version_}"
    folder.mkdir(exist_ok=True)
    for name in cases():
        if not (folder / f"{name}.joblib").exists():
            save(name, folder / f"{name}.joblib")
