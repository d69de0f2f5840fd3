"""
What do the factors mean?
=========================

Sparse factors of TCGA's breast cancers, against the MSigDB hallmark sets, the genome
and the clinical table.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd

from sklearn_omics import SparseFactorModel
from sklearn_omics.datasets import fetch_breast_tcga, fetch_hallmarks
from sklearn_omics.interpret import (
    describe_components,
    over_representation,
    phenotype_association,
)
from sklearn_omics.model_selection import component_stability
from sklearn_omics.plotting import (
    ChromosomeHitsDisplay,
    EnrichmentDisplay,
    PhenotypeDisplay,
)

data = fetch_breast_tcga()
hallmarks = fetch_hallmarks()
X = data.expression
positions = data.positions
clinical = data.clinical[["age", "pam50", "tp53", "histology", "os_days", "os_event"]]
endpoints = {"death": ("os_days", "os_event")}
model = SparseFactorModel().fit(X)

# %%
# One call gives a row for each factor. Stability says which rows to believe.
table = describe_components(
    model,
    X,
    gene_sets=hallmarks,
    positions=positions,
    phenotypes=clinical,
    survival=endpoints,
    n_shown=2,
)
stability = component_stability(model, X, n_repeats=5).set_index("component")
table = table.join(stability["mean_correlation"])
with pd.option_context("display.width", 200, "display.max_columns", None):
    print(table.loc[:, ~table.columns.str.endswith("p_adjusted")].head(15).round(2))

# %%
# Each column has a function of its own, with every test in it.
EnrichmentDisplay(over_representation(model, hallmarks)).plot()
PhenotypeDisplay(phenotype_association(model, clinical, X=X, survival=endpoints)).plot()
by_chromosome = over_representation(model, positions["chromosome"])
ChromosomeHitsDisplay(by_chromosome, table["region_p_adjusted"].idxmin()).plot()
plt.show()
