"""Transformers that prepare blocks and keep their names."""

from sklearn_omics.preprocessing._aligner import CohortAligner, adapt_to_cohort
from sklearn_omics.preprocessing._covariates import WithCovariates

__all__ = ["CohortAligner", "WithCovariates", "adapt_to_cohort"]
