"""The sparse factor model, and the analyses that tie its factors to copy number."""

from functools import partial

import numpy as np
from sklearn.decomposition import FactorAnalysis, SparsePCA

from benchmarks.harness import Row, duration, race, seconds, timed
from benchmarks.peers import mofa
from sklearn_omics import SparseFactorModel
from sklearn_omics.datasets import load_cohort, make_sparse_factors
from sklearn_omics.interpret import coherence_test, copy_number_scan, local_enrichment
from tests.decomposition.recovery import sparse_f1, support_f1

SEEDS = range(1000, 1010)
PCA_CUTS = [0, 0.01, 0.03, 0.05]
PCA_SETTINGS = {"SparsePCA": {}, "SparsePCA stopped early": {"alpha": 4, "tol": 1e-3}}
TALL_SHAPES = [(1500, 160), (600, 100), (1000, 400)]


def standardised(X):
    return ((X - X.mean()) / X.std(ddof=0)).to_numpy()


def sparse_pca(X, n_factors=56, alpha=2, tol=1e-4):
    # Its defaults take minutes, for no better factors.
    model = SparsePCA(n_factors, alpha=alpha, method="cd", tol=tol, random_state=0)
    return model.fit(np.nan_to_num(standardised(X)))


def best_f1(components, strength, thresholds, data):
    truth = data.loadings.to_numpy().T
    return max(support_f1(components, strength > cut, truth) for cut in thresholds)


def tall_tables(n_samples, n_features):
    tall = [
        make_sparse_factors(
            n_samples, n_features=n_features, n_factors=6, random_state=seed
        )
        for seed in SEEDS
    ]
    SparseFactorModel().fit(tall[0].X)  # loads the compiled code
    models, ours = timed(lambda: [SparseFactorModel().fit(d.X) for d in tall])
    our_f1 = np.mean(list(map(sparse_f1, models, tall)))
    what = f"Ten tables of {n_samples:,} x {n_features}"
    for name, settings in PCA_SETTINGS.items():
        fit = partial(sparse_pca, n_factors=6, **settings)
        peers, theirs = timed(lambda fit=fit: [fit(d.X).components_ for d in tall])
        their_f1 = [
            best_f1(pca, np.abs(pca), PCA_CUTS, data)
            for pca, data in zip(peers, tall, strict=True)
        ]
        row = race(what, ours, {name: theirs}, 2)
        detail = f"; F1 {our_f1:.2f} against {np.mean(their_f1):.2f}"
        yield row._replace(detail=row.detail + detail)


def speed():
    X = make_sparse_factors(difficulty="hard", random_state=1000).X
    ours = seconds(lambda: SparseFactorModel().fit(X))
    what = "Sparse factors, hard design, 251 x 2,984"
    yield race(what, ours, {"mofapy2": timed(lambda: mofa(X, 56))[1]}, 20)
    yield race(what, ours, {"SparsePCA": timed(lambda: sparse_pca(X))[1]}, 2)
    for shape in TALL_SHAPES:
        yield from tall_tables(*shape)
    large = make_sparse_factors(500, n_features=20_000, random_state=1000)
    model, elapsed = timed(lambda: SparseFactorModel(random_state=0).fit(large.X))
    detail = f"{duration(elapsed)}; F1 {sparse_f1(model, large):.3f}"
    yield Row(
        "Easy design, 500 x 20,000: in such fits", elapsed / ours, "<= 15", detail
    )


def recovery():
    for what, options, target in [
        ("easy design", {}, 0.95),
        ("hard design", {"difficulty": "hard"}, 0.83),
        ("easy design, 30% missing", {"missing": 0.3}, 0.92),
    ]:
        cohorts = [make_sparse_factors(**options, random_state=seed) for seed in SEEDS]
        ours = [sparse_f1(SparseFactorModel().fit(data.X), data) for data in cohorts]
        # The peers take up to a minute a fit, so they get the first two seeds.
        peers = []
        for data in cohorts[:2]:
            _, weights, inclusion, _ = mofa(data.X, 56)
            pca = sparse_pca(data.X).components_
            peers.append(
                [
                    best_f1(weights, inclusion, [0.5, 0.8, 0.95, 0.99], data),
                    best_f1(pca, np.abs(pca), PCA_CUTS, data),
                ]
            )
        detail = (
            "first two seeds: ours {:.2f}, mofapy2 {:.2f}, SparsePCA {:.2f}".format(
                np.mean(ours[:2]), *np.mean(peers, axis=0)
            )
        )
        yield Row(
            f"Support F1, {what}, ten seeds", np.mean(ours), f">= {target}", detail
        )


def likelihood(held_out, loadings, noise):
    """Return the gain over independent genes, at the best inflation of the noise."""
    gains = []
    for inflation in np.arange(1, 4, 0.1):
        weighted = loadings / (noise * inflation)
        precision = np.eye(len(loadings)) + weighted @ loadings.T
        evidence = held_out @ weighted.T
        deviance = np.square(held_out) @ (1 / (noise * inflation) - 1)
        deviance -= np.vecdot(evidence, np.linalg.solve(precision, evidence.T).T)
        deviance += np.log(noise * inflation).sum() + np.linalg.slogdet(precision)[1]
        gains.append(-deviance.mean() / 2)
    return max(gains)


def breast():
    data, rng = load_cohort("breast_tcga"), np.random.default_rng(1000)
    X, positions, copy_number = (
        data.expression,
        data.expression_features,
        data.copy_number,
    )
    model, elapsed = timed(lambda: SparseFactorModel().fit(X))
    shuffled = copy_number.sample(frac=1, random_state=1000).set_axis(X.index)
    for what, probes, target in [
        ("", copy_number, ">= 35"),
        (", shuffled", shuffled, "<= 0"),
    ]:
        calls = copy_number_scan(model, probes, positions, X=X)["call"]
        detail = f"of {model.n_components_} factors, fitted in {duration(elapsed)}"
        yield Row(
            f"Cis factors, breast_tcga{what}", (calls == "cis").sum(), target, detail
        )

    order = rng.permutation(len(X))
    train, test = X.iloc[order[:159]], X.iloc[order[159:]]
    train, test = (
        ((x - train.mean()) / train.std(ddof=0)).to_numpy() for x in (train, test)
    )
    fitted, analysis = SparseFactorModel().fit(train), FactorAnalysis(100).fit(train)
    factors, weights, _, noise = mofa(train, 100, 100)
    root = np.linalg.cholesky(fitted.factor_covariance_)
    gains = [
        likelihood(test, root.T @ fitted.components_, fitted.noise_variance_),
        likelihood(test, weights * factors.std(axis=0)[:, None], noise),
        likelihood(test, analysis.components_, analysis.noise_variance_),
    ]
    detail = "ours {:.0f}, mofapy2 {:.0f}, FactorAnalysis {:.0f}".format(*gains)
    what = "Held-out log-likelihood, breast_tcga: lead over the better peer"
    yield Row(what, gains[0] - max(gains[1:]), ">= 0", detail)

    lists = {
        i: rng.choice(X.columns, rng.integers(10, 200), replace=False)
        for i in range(1000)
    }
    scores = model.transform(X)
    scores = np.column_stack([rng.permutation(scores[:, i % 100]) for i in range(1000)])
    for name, p_values in {
        "local_enrichment": local_enrichment(lists, positions, universe=X)["p_value"],
        "coherence_test": coherence_test(lists, X)["p_value"],
        "copy_number_scan": copy_number_scan(scores, copy_number, positions)[
            "p_adjusted"
        ],
    }.items():
        yield Row(
            f"{name}: rejections at 5%, 1,000 nulls",
            (p_values <= 0.05).mean(),
            "<= 0.07",
        )


def quality():
    yield from recovery()
    rng = np.random.default_rng(1000)
    for name, draw, most in [
        ("Gaussian", rng.standard_normal, 0),
        ("t(3)", lambda shape: rng.standard_t(3, shape), 2),
    ]:
        shapes = 5 * [(20, 2000), (80, 1000), (251, 2984)]
        counts = [
            SparseFactorModel().fit(draw(shape)).n_components_ for shape in shapes
        ]
        yield Row(
            f"Most factors on {name} noise, 15 cohorts", max(counts), f"<= {most}"
        )
    yield from breast()
