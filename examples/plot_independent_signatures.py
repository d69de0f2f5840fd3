"""
Does ICA separate tumours better than PCA, Cyber-T or SAM?
==========================================================

The comparisons that Saidi and others (2004) made on 31 endometrial samples. We repeat
them on as many of TCGA's breast cancers: 20 luminal A and 11 luminal B tumours, two
subtypes that are hard to tell apart.
"""

# %%
import matplotlib.pyplot as plt
import pandas as pd
from sklearn.decomposition import PCA

from sklearn_omics import EnsembleICA
from sklearn_omics.datasets import fetch_breast_tcga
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

data = fetch_breast_tcga()
pam50 = data.clinical["pam50"].sample(frac=1, random_state=0)
subtype = pd.concat([pam50[pam50 == "LumA"].head(20), pam50[pam50 == "LumB"].head(11)])
X = data.expression.loc[subtype.index]
X = SelectFeatures(variance_score, k=2000).fit_transform(X)
ica = EnsembleICA(random_state=0).fit(X)
print(f"{ica.n_components_} signatures")

# %%
# The signature that best separates the subtypes does as well as the best principal
# component, and no better. The permutation test allows for our having picked the best.
for model in (PCA(ica.n_components_).fit(X), ica):
    best = phenotype_association(model, subtype, X=X).iloc[0]
    print(f"{best['component']}: rank correlation {abs(best['effect']):.2f}")
signature = best["component"]
test = permutation_test_components(ica, X, subtype, n_permutations=999)
print(f"Against shuffled subtypes: p = {test.p_value:.3f}")

# %%
# These are the paper's figures: each sample's amounts of the signatures, the genes of
# the best one, the samples before and after denoising, and the genes by chromosome. The
# strongest genes are those of proliferation, and they favour no chromosome.
HintonDisplay.from_estimator(ica, X, hue=subtype)
SignatureDisplay.from_estimator(ica, component=signature)
DenoisingDisplay.from_estimator(ica, X, hue=subtype)
by_chromosome = over_representation(ica, data.positions["chromosome"])
ChromosomeHitsDisplay(by_chromosome, signature).plot()

# %%
# The paper found that denoising, and ICA's gene list, cluster the samples better. Its
# measure is the number of samples in the wrong cluster, which flatters genes chosen by
# class. The share of held-out samples that are misplaced is the fair one. By that
# measure, no use of ICA beats Cyber-T or SAM here, though so few samples prove little.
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
    name: leave_one_out_clustering(X, subtype, verbose=False, **view).mean()
    for name, view in views.items()
}
print(pd.DataFrame(errors).T.round(2))
plt.show()
