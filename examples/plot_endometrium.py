"""
Does ICA separate endometrial tumours better than PCA, Cyber-T or SAM?
======================================================================

The comparisons of Saidi and others (2004), on the proteins of ``endometrium_cptac``.
Their cohort had 31 arrays, so we draw 20 tumours and 11 normal samples.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.decomposition import PCA

from sklearn_omics import EnsembleICA
from sklearn_omics.datasets import load_cohort
from sklearn_omics.feature_selection import (
    SelectFeatures,
    cyber_t_score,
    sam_score,
    variance_score,
)
from sklearn_omics.interpret import over_representation, phenotype_association
from sklearn_omics.model_selection import (
    leave_one_out_clustering,
    permutation_test_components,
)
from sklearn_omics.plotting import (
    ChromosomeHitsDisplay,
    DenoisingDisplay,
    HintonDisplay,
    SignatureDisplay,
)

data = load_cohort("endometrium_cptac")
# One sample a patient, so that the samples are independent.
clinical = data.clinical.sample(frac=1, random_state=0).drop_duplicates("patient")
tumours = clinical["tissue"] == "tumour"
tissue = pd.concat([clinical[tumours][:20], clinical[~tumours][:11]])["tissue"]
X = data.protein.loc[tissue.index].dropna(axis=1)
X = SelectFeatures(variance_score, k=2000).fit_transform(X)
ica = EnsembleICA(random_state=0).fit(X)

# %%
# The component that best separates the tissues, beside the best principal component.
for model in (ica, PCA(ica.n_components_).fit(X)):
    best = phenotype_association(model, tissue, X=X).iloc[0]
    print(f"{best['component']}: rank correlation {abs(best['effect']):.2f}")
cancer = phenotype_association(ica, tissue, X=X)["component"][0]
test = permutation_test_components(ica, X, tissue, permute="genes", n_permutations=99)
print(f"Against refits on shuffled genes: p = {test.p_value}")
HintonDisplay.from_estimator(ica, X, hue=tissue)
SignatureDisplay.from_estimator(ica, component=cancer)
DenoisingDisplay.from_estimator(ica, X)
chromosomes = data.protein_features["chromosome"]
ChromosomeHitsDisplay(over_representation(ica, chromosomes), cancer).plot()

# %%
# The paper found that denoising, and ICA's gene list, cluster the tissues better. Here
# neither does. Lists chosen by class do best on the samples that chose
# them; the held-out error is the fair comparison.
views = {
    "raw": {},
    "four principal components": {"transformer": PCA(4)},
    "ICA, amounts": {"transformer": ica},
    "ICA, denoised": {"transformer": ica, "use": "denoise"},
    "ICA, gene list": {"transformer": ica, "use": "members"},
    "Cyber-T, gene list": {"transformer": SelectFeatures(cyber_t_score, k=100)},
    "SAM, gene list": {"transformer": SelectFeatures(sam_score, k=100)},
}
errors = {
    name: leave_one_out_clustering(X, tissue, verbose=False, **view).mean()
    for name, view in views.items()
}
print(pd.DataFrame(errors).T.round(2))
plt.show()
