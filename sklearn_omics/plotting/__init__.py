"""Displays in scikit-learn's style."""

from sklearn_omics.plotting._blocks import BlockMapDisplay
from sklearn_omics.plotting._calibration import SurvivalCalibrationDisplay
from sklearn_omics.plotting._copy_number import GainLossDisplay, SegmentsDisplay
from sklearn_omics.plotting._decomposition import (
    LoadingsDisplay,
    ScreeDisplay,
    VarianceDisplay,
)
from sklearn_omics.plotting._drivers import (
    CopyNumberScanDisplay,
    FactorAssociationDisplay,
    LocalEnrichmentDisplay,
)
from sklearn_omics.plotting._enrichment import ChromosomeHitsDisplay, EnrichmentDisplay
from sklearn_omics.plotting._factor_heatmap import FactorHeatmapDisplay
from sklearn_omics.plotting._factor_map import FactorMapDisplay
from sklearn_omics.plotting._hazard_ratios import HazardRatioDisplay
from sklearn_omics.plotting._kaplan_meier import KaplanMeierDisplay
from sklearn_omics.plotting._phenotypes import PhenotypeDisplay
from sklearn_omics.plotting._roc import SurvivalRocDisplay
from sklearn_omics.plotting._shaving import (
    AngularSpectrumDisplay,
    RetainedGenomeDisplay,
    RetainedHeatmapDisplay,
)
from sklearn_omics.plotting._signatures import (
    DenoisingDisplay,
    HintonDisplay,
    SignatureDisplay,
)
from sklearn_omics.plotting._states import StateMapDisplay
from sklearn_omics.plotting._validation import ValidationDisplay

__all__ = [
    "AngularSpectrumDisplay",
    "BlockMapDisplay",
    "ChromosomeHitsDisplay",
    "CopyNumberScanDisplay",
    "DenoisingDisplay",
    "EnrichmentDisplay",
    "FactorAssociationDisplay",
    "FactorHeatmapDisplay",
    "FactorMapDisplay",
    "GainLossDisplay",
    "HazardRatioDisplay",
    "HintonDisplay",
    "KaplanMeierDisplay",
    "LoadingsDisplay",
    "LocalEnrichmentDisplay",
    "PhenotypeDisplay",
    "RetainedGenomeDisplay",
    "RetainedHeatmapDisplay",
    "ScreeDisplay",
    "SegmentsDisplay",
    "SignatureDisplay",
    "StateMapDisplay",
    "SurvivalCalibrationDisplay",
    "SurvivalRocDisplay",
    "ValidationDisplay",
    "VarianceDisplay",
]
