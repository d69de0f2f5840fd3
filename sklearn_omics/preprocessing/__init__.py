"""Transformers that prepare blocks and keep their names."""

from sklearn_omics.preprocessing._aligner import CohortAligner, adapt_to_cohort
from sklearn_omics.preprocessing._batches._estimator import BatchCorrector, add_batch
from sklearn_omics.preprocessing._counts import LogCPM
from sklearn_omics.preprocessing._covariates import WithCovariates
from sklearn_omics.preprocessing._discretizers import (
    CopyNumberDiscretizer,
    FoldChangeDiscretizer,
)
from sklearn_omics.preprocessing._segmentation._estimator import (
    CircularBinarySegmentation,
)
from sklearn_omics.preprocessing._signatures import SignatureScorer
from sklearn_omics.preprocessing._wavelet import WaveletDenoiser

__all__ = [
    "BatchCorrector",
    "CircularBinarySegmentation",
    "CohortAligner",
    "CopyNumberDiscretizer",
    "FoldChangeDiscretizer",
    "LogCPM",
    "SignatureScorer",
    "WaveletDenoiser",
    "WithCovariates",
    "adapt_to_cohort",
    "add_batch",
]
