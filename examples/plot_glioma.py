"""
What do copy number and expression share in gliomas?
====================================================

The multiple factor analysis of de Tayrac and others (2009), on the ``glioma`` cohort.
Its genes were chosen for differing between WHO classes, which flatters the map.
"""

# %%
import os
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import load_cohort
from sklearn_omics.io import read_gmt
from sklearn_omics.plotting import (
    BlockMapDisplay,
    FactorMapDisplay,
    LoadingsDisplay,
    ScreeDisplay,
)

data = load_cohort("glioma")
blocks = {"cgh": data.cgh, "expr": data.expression.dropna(how="all")}
X = join_blocks(blocks | {"who": data.clinical[["who"]]})
mfa = MultipleFactorAnalysis(supplementary="who").fit(X)
tables = mfa.tables(X)
print(tables.block_contributions.round(0))
print(tables.category_v_tests.round(1))

# %%
# The first axis is shared and sets glioblastomas apart. The second belongs to copy
# number, and opposes astrocytomas to oligodendrogliomas.
FactorMapDisplay.from_estimator(mfa, X, hue=data.clinical["who"], partial=True)
ScreeDisplay.from_estimator(mfa)
LoadingsDisplay.from_estimator(mfa, component=1)

# %%
# Gene Ontology terms as supplementary blocks. Large ones score high on the first axis
# whatever their genes, so the paper's modules are not beyond chance.
annotation = Path(os.environ["SKLEARN_OMICS_REFERENCE"], "data", "annotation")
go = read_gmt(annotation / "go_bp_propagated.gmt.gz")
symbols = pd.concat(
    [
        data.cgh_features["symbol"].add_prefix("cgh:"),
        data.expression_features["symbol"].add_prefix("expr:"),
    ]
)
modules = mfa.project_gene_sets(X, go, block=["cgh", "expr"], probe_to_gene=symbols)
columns = ["name", "block", "n_genes", "mfa0", "mfa0_expected", "mfa0_p_adjusted"]
print(modules.nlargest(8, "mfa0")[columns].round(2).to_string())
BlockMapDisplay.from_estimator(mfa, X, gene_sets=modules)
plt.show()
