"""The manual's ten lines, on a download in the GDC's layouts with a planted risk."""

import gzip
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.io import (
    aggregate_features,
    read_clinical,
    read_counts,
    read_maf,
    samples_to_patients,
)
from sklearn_omics.preprocessing import CohortAligner
from sklearn_omics.survival import BlockRidgeCox

PAGE = Path(__file__).parents[2] / "docs/guide/files.rst"
N_CASES = 40
N_GENES = 30


def write_counts(folder, counts):
    rows = [
        "# gene-model: GENCODE v36",
        "gene_id gene_name gene_type unstranded stranded_first stranded_second tpm",
        "N_unmapped   900000 900000 900000 ",
        *(f"ENSG{i:011}.4 G{i} coding {n} 0 0 0.5" for i, n in enumerate(counts)),
    ]
    name = f"{folder.name}.rna_seq.augmented_star_gene_counts.tsv"
    folder.mkdir(parents=True)
    (folder / name).write_text("\n".join(rows).replace(" ", "\t") + "\n")
    return name


def write_maf(folder, barcode, genes):
    rows = [
        "#version gdc-1.0.0",
        "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\tcallers",
        f"TTN\tSilent\t{barcode}\tmuse",
        *(f"{gene}\tMissense_Mutation\t{barcode}\tmuse" for gene in genes),
    ]
    file = folder / f"{folder.name}.wxs.aliquot_ensemble_masked.maf.gz"
    folder.mkdir(parents=True)
    file.write_bytes(gzip.compress("\n".join(rows).encode()))
    return file.name


def write_download(folder, risk, days, is_dead, rng):
    sheet = []
    clinical = []
    for case in rng.permutation(N_CASES):
        barcode = f"TCGA-AA-{case:04}"
        tissues = (
            {"01A": risk[case], "11A": 0} if case % 9 == 0 else {"01A": risk[case]}
        )
        for tissue, level in tissues.items():
            means = 1000 * np.exp(0.3 * level * np.resize([1, -1, 0], N_GENES))
            name = write_counts(folder / f"c{len(sheet)}", rng.poisson(means))
            sheet.append((name, f"{barcode}-{tissue}"))
        mutated = ["TP53"] if risk[case] > 0 else ["KRAS"]
        name = write_maf(folder / f"m{case}", f"{barcode}-01A-11D-A1-08", mutated)
        sheet.append((name, f"{barcode}-01A, {barcode}-10A"))
        record = {
            "cases.case_id": f"u{case}",
            "cases.submitter_id": barcode,
            "demographic.days_to_death": days[case] if is_dead[case] else "'--",
            "demographic.vital_status": "Dead" if is_dead[case] else "Alive",
            "diagnoses.days_to_last_follow_up": 1 if is_dead[case] else days[case],
            "diagnoses.diagnosis_is_primary_disease": "true",
        }
        clinical += [record | {"treatments.treatment_type": kind} for kind in "AB"]
    pd.DataFrame(clinical).to_csv(folder / "clinical.tsv", sep="\t", index=False)
    sheet = pd.DataFrame(sheet, columns=["File Name", "Sample ID"])
    sheet.to_csv(folder / "gdc_sample_sheet.2025-06-01.tsv", sep="\t", index=False)


def test_a_download_reaches_a_held_out_roc_curve_in_ten_lines(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    risk = rng.standard_normal(N_CASES)
    days = np.ceil(rng.exponential(1200 * np.exp(-2 * risk))).astype(int)
    is_dead = days < 3000
    days = np.minimum(days, 3000)
    write_download(tmp_path / "gdc", risk, days, is_dead, rng)

    block = PAGE.read_text("utf-8").split(".. code-block:: python3\n\n")[1]
    imports, study = textwrap.dedent(block.split("\n\n``")[0]).split("\n\n")
    assert len(study.splitlines()) == 10
    monkeypatch.chdir(tmp_path)
    names = {}
    with pytest.warns(UserWarning, match="Dropped 5 sample.*normal tissue"):
        exec(f"{imports}\n{study}", names)

    cases = names["X"].index.str[-4:].astype(int)
    assert names["X"].shape == (N_CASES, N_GENES + 2)
    assert names["y"].tolist() == list(zip(is_dead[cases], days[cases], strict=True))
    assert np.corrcoef(names["risk"], risk[cases])[0, 1] > 0.9
    curve = max(plt.gca().lines, key=lambda line: len(line.get_xdata()))
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) > 0.8


def test_an_ensembl_cohort_validates_a_model_of_symbols():
    study = make_multiomics(40, n_features={"expr": 20}, random_state=0)
    X = study.X.rename(columns=lambda name: name.removeprefix("expr:"))
    model = make_pipeline(CohortAligner(), BlockRidgeCox()).fit(X, study.y)
    ids = [f"ENSG{number:011}" for number in range(20)]
    genes = pd.DataFrame({"symbol": X.columns, "ensembl": ids})
    other_cohort = X.set_axis([f"{name}.7" for name in ids], axis=1).iloc[:, ::-1]
    risk = model.predict(aggregate_features(other_cohort, genes))
    np.testing.assert_allclose(risk, model.predict(X))


def write_empty_maf(folder):
    folder.mkdir()
    header = "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n"
    (folder / "empty.maf").write_text("#version gdc-1.0.0\n" + header)
    return "empty.maf.gz"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "read", [str, read_clinical, lambda path: pd.read_csv(path, sep="\t")]
)
def test_a_download_without_barcodes_reaches_its_cases(tmp_path, read):
    rows = [
        (write_counts(tmp_path / "a", [5]), "P1, P1", "P1-01, P1-02", "Tumor, Tumor"),
        (write_counts(tmp_path / "b", [7]), "P2", "P2-01", "Tumor"),
        (
            write_maf(tmp_path / "c", "CPT7", ["TP53"]),
            "P1, P1",
            "P1-31, P1-01",
            "Normal, Tumor",
        ),
        (write_empty_maf(tmp_path / "d"), "P2, P2", "P2-01, P2-31", "Tumor, Normal"),
    ]
    path = tmp_path / "gdc_sample_sheet.tsv"
    headings = ["File Name", "Case ID", "Sample ID", "Tissue Type"]
    pd.DataFrame(rows, columns=headings).to_csv(path, sep="\t", index=False)

    mutations = read_maf(tmp_path)
    assert mutations["TP53"].to_dict() == {"P1-01": 1, "P2-01": 0}
    mutations = samples_to_patients(mutations, read(path))
    assert mutations["TP53"].to_dict() == {"P1": 1, "P2": 0}
    counts = samples_to_patients(read_counts(tmp_path, index="gene_name"), read(path))
    assert counts["G0"].to_dict() == {"P1": 5, "P2": 7}


@pytest.mark.filterwarnings("error")
def test_a_tumour_with_an_empty_maf_has_zeros(tmp_path):
    aliquot = "TCGA-AA-0001-01A-11D-A1-08"
    samples = {
        write_maf(
            tmp_path / "a", aliquot, ["TP53"]
        ): "TCGA-AA-0001-01A, TCGA-AA-0001-10A",
        write_empty_maf(tmp_path / "b"): "TCGA-AA-0002-10A, TCGA-AA-0002-01A",
    }
    sheet = pd.Series(samples, name="Sample ID").rename_axis("File Name")
    sheet.to_csv(tmp_path / "gdc_sample_sheet.tsv", sep="\t")
    assert read_maf(tmp_path)["TP53"].to_dict() == {aliquot: 1, "TCGA-AA-0002-01A": 0}
