import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.preprocessing import CohortAligner, WithCovariates, adapt_to_cohort
from sklearn_omics.survival import CoxRegression


def by_symbol(data):
    return data.expression.T.groupby(data.expression_features["symbol"]).mean().T


def test_absent_features_become_nan_and_coverage_is_reported(study):
    aligner = CohortAligner().fit(study.X)
    with pytest.warns(UserWarning, match="'expr' 100%, 'cna' 50%"):
        aligned = aligner.transform(study.X.iloc[:, 79::-1])
    assert aligned.columns.equals(study.X.columns)
    assert aligned.iloc[:, 80:].isna().all(axis=None)
    assert_allclose(aligned.iloc[:, :80], study.X.iloc[:, :80])


def test_bare_gene_names_get_a_hint(study):
    bare = study.X.filter(like="expr:").rename(columns=lambda name: name[5:])
    with pytest.raises(ValueError, match="prefixes differ"):
        CohortAligner().fit(study.X).transform(bare)


@pytest.mark.filterwarnings("ignore:X has")
def test_another_platform_is_refused_until_restandardised(cohort):
    mfa = MultipleFactorAnalysis(blocks=2).fit(by_symbol(cohort("breast_vdx")))
    other = by_symbol(cohort("breast_tcga"))
    with pytest.raises(ValueError, match=r"another scale.*standardize='cohort'"):
        mfa.project(other)
    spread = mfa.project(other, standardize="cohort").std() / np.sqrt(mfa.eigenvalues_)
    assert 0.8 < spread.median() < 1.25


def test_no_fold_subtype_or_single_patient_is_refused(cohort):
    data = cohort("breast_tcga")
    X = join_blocks({"expr": data.expression, "cna": data.copy_number})
    for train, test in KFold(9, shuffle=True, random_state=0).split(X):
        assert len(CohortAligner().fit(X.iloc[train]).transform(X.iloc[test])) == 22
    aligner = CohortAligner().fit(X)
    for _, subtype in X.groupby(data.clinical["pam50"]):
        assert len(aligner.transform(subtype)) == len(subtype)


def test_sparse_mutations_are_not_refused():
    X = (np.random.default_rng(0).random((400, 200)) < 0.02).astype(float)
    assert CohortAligner().fit(X[20:]).transform(X[:20]).shape == (20, 200)


def test_an_adapted_model_scores_one_patient_and_leaves_age_alone():
    data = make_multiomics(clinical=True, random_state=0)
    model = make_pipeline(
        CohortAligner(), WithCovariates(MultipleFactorAnalysis(2)), CoxRegression()
    )
    search = GridSearchCV(model, {"coxregression__alpha": [0.1]}, cv=2).fit(
        data.X, data.y
    )
    older = data.X.assign(**{"clin:age": data.X["clin:age"] + 10})
    other = pd.concat([5 * older.iloc[:, :-2] + 9, older.iloc[:, -2:]], axis=1)
    adapted = adapt_to_cohort(search, other)
    assert_allclose(adapted.predict(other), search.predict(older))
    assert_allclose(adapted.predict(other[3:4]), adapted.predict(other)[3])
    with pytest.raises(ValueError, match="another scale"):
        search.predict(other)
    with pytest.raises(ValueError, match="another scale"):
        adapted.predict(data.X)
    with pytest.raises(ValueError, match="CohortAligner"):
        adapt_to_cohort(search.best_estimator_[1:], other)


def test_the_output_is_not_the_callers_memory(study):
    aligner = CohortAligner()
    for output in (aligner.fit_transform(study.X), aligner.transform(study.X)):
        assert not np.shares_memory(output.to_numpy(), study.X.to_numpy())


def test_a_small_panel_on_another_scale_is_refused(study):
    panel = study.X.iloc[:, :5]
    with pytest.raises(ValueError, match="another scale"):
        CohortAligner().fit(panel).transform(100 * 2**panel)


def test_genes_filled_with_zeros_count_as_absent_in_another_cohort(study):
    model, zeros = MultipleFactorAnalysis(2).fit(study.X), study.X.copy()
    zeros.iloc[:, :50] = 0
    with pytest.warns(UserWarning, match="count as missing"):
        filled, absent = (
            model.project(X, standardize="cohort")
            for X in (zeros, study.X.iloc[:, 50:])
        )
    assert_allclose(filled, absent)


def test_one_patient_may_come_as_a_series(study):
    model = MultipleFactorAnalysis(2).fit(study.X)
    assert_allclose(model.project(study.X.iloc[0]), model.project(study.X[:1]))


def test_deeper_libraries_are_no_other_scale_and_counts_stay_counts():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(4, 1.5, 60) * rng.lognormal(0, 0.4, (60, 60))
    counts, deeper = rng.poisson(rates[:30]), rng.poisson(10 * rates[30:])
    assert_allclose(CohortAligner().fit(counts).transform(deeper), deeper)
    with pytest.raises(ValueError, match="another scale"):
        CohortAligner().fit(counts).transform(np.log1p(deeper))
    moved = CohortAligner("cohort").fit(counts).transform(deeper)
    assert_allclose(moved, deeper * counts.mean(axis=0) / deeper.mean(axis=0))
