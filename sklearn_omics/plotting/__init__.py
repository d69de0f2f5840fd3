"""Displays in scikit-learn's style."""

from sklearn_omics.plotting._blocks import BlockMapDisplay
from sklearn_omics.plotting._decomposition import (
    FactorMapDisplay,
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
from sklearn_omics.plotting._heatmaps import FactorHeatmapDisplay, PhenotypeDisplay
from sklearn_omics.plotting._signatures import (
    DenoisingDisplay,
    HintonDisplay,
    SignatureDisplay,
)
from sklearn_omics.plotting._survival import (
    HazardRatioDisplay,
    KaplanMeierDisplay,
    SurvivalRocDisplay,
)

__all__ = [
    "BlockMapDisplay",
    "ChromosomeHitsDisplay",
    "CopyNumberScanDisplay",
    "DenoisingDisplay",
    "EnrichmentDisplay",
    "FactorAssociationDisplay",
    "FactorHeatmapDisplay",
    "FactorMapDisplay",
    "HazardRatioDisplay",
    "HintonDisplay",
    "KaplanMeierDisplay",
    "LoadingsDisplay",
    "LocalEnrichmentDisplay",
    "PhenotypeDisplay",
    "ScreeDisplay",
    "SignatureDisplay",
    "SurvivalRocDisplay",
    "VarianceDisplay",
]
