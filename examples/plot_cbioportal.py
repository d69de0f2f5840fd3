"""
From a cBioPortal download to a held-out ROC curve
==================================================

Does copy number predict progression under PD-1 blockade? The study is
``nsclc_pd1_msk_2018`` (Rizvi and others 2018). Download it from cBioPortal, unpack it,
and point ``study`` at the folder.
"""

# %%
import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from sklearn_omics import join_blocks
from sklearn_omics.io import read_clinical, read_matrix, samples_to_patients
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.plotting import SurvivalRocDisplay
from sklearn_omics.survival import BlockRidgeCox, survival_target

formats = Path(os.environ["SKLEARN_OMICS_REFERENCE"], "data", "formats")
study = formats / "cbioportal" / "nsclc_pd1_msk_2018"
samples = read_clinical(study / "data_clinical_sample.txt")
patients = read_clinical(study / "data_clinical_patient.txt")
calls = samples_to_patients(read_matrix(study / "data_cna.txt"), samples)

# %%
# The mutational burden is in the sample table, and the rest in the patients'.
burden = np.log1p(samples_to_patients(samples, samples)["TMB_NONSYNONYMOUS"])
clinical = patients[["AGE", "SMOKER", "TREATMENT_TYPE"]].assign(log_burden=burden)
X = join_blocks({"cna": calls, "clin": clinical})
X, y = survival_target(X, patients, time="PFS_MONTHS", event="PFS_STATUS")

_, ax = plt.subplots(figsize=(5, 5), layout="constrained")
for name, table in {"copy number": X.filter(like="cna:"), "with clinical": X}.items():
    risk = cross_val_risk(BlockRidgeCox(), table, y, cv=10)
    SurvivalRocDisplay.from_predictions(y, risk, time=6, name=name, ax=ax)
plt.show()
