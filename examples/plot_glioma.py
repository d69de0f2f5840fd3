"""
What do copy number and expression share in gliomas?
====================================================

The multiple factor analysis of de Tayrac and others (2009), on their own gliomas. The
classes are astrocytoma (A), oligodendroglioma (O), their mixture (OA) and glioblastoma
(GBM). The genes were chosen for differing between these classes, which flatters the
map.
"""

# %%
# The classes are supplementary: they are shown on the axes, and do not shape them.
import matplotlib.pyplot as plt

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import fetch_glioma, fetch_hallmarks
from sklearn_omics.plotting import (
    BlockMapDisplay,
    FactorMapDisplay,
    LoadingsDisplay,
    ScreeDisplay,
)

data = fetch_glioma()
X = join_blocks({"cgh": data.cgh, "expr": data.expression, "clin": data.clinical})
X = X[data.expression.notna().any(axis=1)]  # the paper's tumours have both blocks
mfa = MultipleFactorAnalysis(supplementary="clin").fit(X)
tables = mfa.tables(X)
print("Each block's contribution to each axis, in percent:")
print(tables.block_contributions.round(0))
print("Each class's mean score, as a z-score:")
print(tables.category_v_tests.round(1))

# %%
# Both blocks share the first axis, which sets glioblastomas apart. The second belongs
# to copy number, and opposes astrocytomas to oligodendrogliomas. A partial point shows
# where one block alone would put a class.
who_class = data.clinical["who"].rename("WHO class")
FactorMapDisplay.from_estimator(mfa, X, hue=who_class, partial=True, class_means=True)
ScreeDisplay.from_estimator(mfa)
LoadingsDisplay.from_estimator(mfa, component=1)

# %%
# The paper lays gene sets over the axes as further blocks. It used the Gene Ontology,
# and we use MSigDB's hallmarks. A large set scores high on the first axis whatever its
# genes, so compare each score with that expected of random sets of its size.
modules = mfa.project_gene_sets(X, fetch_hallmarks(), block="expr")
columns = ["n_genes", "mfa0", "mfa0_expected", "mfa0_p_adjusted"]
print(modules.nlargest(6, "mfa0")[columns].round(2).to_string())
n_significant = (modules["mfa0_p_adjusted"] < 0.05).sum()
print(f"{n_significant} of {len(modules)} sets score beyond chance on the first axis.")
BlockMapDisplay.from_estimator(mfa, X, gene_sets=modules)
plt.show()
