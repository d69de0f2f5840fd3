"""Transformers that prepare blocks and keep their names."""

from sklearn_omics.preprocessing._aligner import CohortAligner, adapt_to_cohort
from sklearn_omics.preprocessing._covariates import WithCovariates
from sklearn_omics.preprocessing._signatures import SignatureScorer

__all__ = ["CohortAligner", "SignatureScorer", "WithCovariates", "adapt_to_cohort"]
