"""
From cBioPortal's files to a held-out ROC curve
===============================================

Do a tumour's molecules predict death from bladder cancer better than its stage and the
patient's age? The analysis starts from files, as it would with a study of your own.
"""

# %%
# A stand-in for the download
# ---------------------------
# So that the example runs anywhere, it first writes TCGA's bladder cohort in
# cBioPortal's layouts. With a real download, point ``study`` at the unpacked folder and
# start at the next section.
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from sklearn_omics import join_blocks
from sklearn_omics.datasets import fetch_bladder_tcga
from sklearn_omics.io import read_clinical, read_maf, read_matrix, samples_to_patients
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.plotting import SurvivalRocDisplay
from sklearn_omics.survival import BlockRidgeCox, survival_target

cohort = fetch_bladder_tcga()
folder = tempfile.TemporaryDirectory()
study = Path(folder.name)


def write(table, name):
    table.to_csv(study / name, sep="\t", index=False, na_rep="[Not Available]")


records = cohort.clinical
sample_ids = records.index + "-01"
patient_table = {
    "PATIENT_ID": records.index,
    "AGE": records["age"],
    "STAGE": records["stage"],
    "OS_MONTHS": (records["time"] / 30.44).round(2),
    "OS_STATUS": records["event"].map({0: "0:LIVING", 1: "1:DECEASED"}),
}
write(pd.DataFrame(patient_table), "data_clinical_patient.txt")
sample_table = {"SAMPLE_ID": sample_ids, "PATIENT_ID": records.index}
write(pd.DataFrame(sample_table), "data_clinical_sample.txt")
by_gene = cohort.expression.set_axis(sample_ids).T
write(by_gene.reset_index(names="Hugo_Symbol"), "data_mrna_seq_v2_rsem_zscores.txt")
pairs = cohort.mutation.set_axis(sample_ids).stack()
calls = pairs.index[pairs == 1].to_frame(name=["Tumor_Sample_Barcode", "Hugo_Symbol"])
write(calls.assign(Variant_Classification="Missense_Mutation"), "data_mutations.txt")

# %%
# Read the files
# --------------
# Measurements are by sample, and outcomes by patient. A MAF does not list a sample that
# has no mutation, so ``sequenced`` names them all.
samples = read_clinical(study / "data_clinical_sample.txt")
patients = read_clinical(study / "data_clinical_patient.txt")
expression = read_matrix(study / "data_mrna_seq_v2_rsem_zscores.txt")
mutations = read_maf(study / "data_mutations.txt", sequenced=samples.index)
folder.cleanup()

X = join_blocks(
    {
        "expr": samples_to_patients(expression, samples),
        "mut": samples_to_patients(mutations, samples),
        "clin": patients[["AGE", "STAGE"]],
    }
)
X, y = survival_target(X, patients, time="OS_MONTHS", event="OS_STATUS")
print(f"{len(X)} patients and {X.shape[1]:,} features")

# %%
# Compare held-out risks
# ----------------------
# Each patient's risk comes from a model that never saw them. The legend gives each
# curve's area with its interval, so that you can judge whether the gap is more than
# chance; :func:`~sklearn_omics.model_selection.compare_models` tests it.
tables = {"age and stage": X.filter(like="clin:"), "with expression and mutations": X}
_, ax = plt.subplots(figsize=(5.5, 5.5), layout="constrained")
for name, table in tables.items():
    risk = cross_val_risk(BlockRidgeCox(), table, y, cv=10)
    SurvivalRocDisplay.from_predictions(
        y, risk, time=24, time_unit="months", name=name, ax=ax
    )
plt.show()
