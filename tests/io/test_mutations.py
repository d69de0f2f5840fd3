import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_omics.io import FileFormatError, _chunks, read_maf, read_matrix
from tests.io.test_matrix import write

MAF = """#version_2.4
Hugo_Symbol Variant_Classification Tumor_Sample_Barcode Note
TP53 Missense_Mutation 007 x
TP53 Frame_Shift_Del 007 x
KRAS Silent 007 x
KRAS Nonsense_Mutation NA x
Unknown Splice_Site NA x
MYC 3'UTR 1E3 x
""".replace(" ", "\t")
EXPECTED = {
    "KRAS": {"007": 0, "NA": 1, "1E3": 0},
    "TP53": {"007": 1, "NA": 0, "1E3": 0},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        MAF,
        "\ufeff" + MAF.replace("\n", "\r\n"),
        MAF.replace("\t", ";"),
        MAF.replace("\n", "\n\t\t\t\n\n"),
        MAF.replace("\tx", ""),
        MAF.replace("\t", " \t "),
        MAF.replace("007", '"007"', 1),
        MAF.replace("007\tx", '007\t"x\t"', 1),
        MAF.replace(
            "KRAS\tS", "\n".join(["MYC\tSilent\t007\tx"] * 40) + '\t"\nKRAS\tS'
        ),
        "\n".join(row.replace("\t", '\t"a\tb"\t', 1) for row in MAF.splitlines()),
        MAF.replace("Missense_Mutation", "missense_mutation"),
        MAF.replace("MYC", MAF.partition("TP53")[0] + "MYC"),
        MAF.replace("007\tx", '007\t5" x', 1),
        "\n".join('"' + line.replace("\t", '"\t"') + '"' for line in MAF.splitlines()),
    ],
)
def test_calls_become_zeros_and_ones(tmp_path, text):
    X, burden = read_maf(write(tmp_path, text), return_burden=True)
    assert X.to_dict() == EXPECTED
    assert burden.to_dict() == {"007": 2, "NA": 2, "1E3": 0}


def test_classes(tmp_path):
    path = write(tmp_path, MAF)
    assert read_maf(path, classes="Silent").sum().to_dict() == {"KRAS": 1}
    assert read_maf(path, classes="all").sum().tolist() == [2, 1, 1]
    with pytest.raises(ValueError, match="Did you mean 'Missense_Mutation'"):
        read_maf(path, classes=["Missense"])
    other = write(tmp_path, MAF.replace("Missense_Mutation", "missense_variant"))
    with pytest.raises(FileFormatError, match=r"line 3.*'missense_variant'.*classes="):
        read_maf(other)
    assert read_maf(other, classes="missense_variant").columns.tolist() == ["TP53"]
    rare = MAF + "KRAS\tSilent\t007\tx\n" * 100 + "MET\tSkip\t007\tx\n"
    with pytest.warns(UserWarning, match="line 109.*'Skip'.*do not count"):
        assert read_maf(write(tmp_path, rare)).to_dict() == EXPECTED


def test_a_sequenced_sample_without_a_call_is_zeros(tmp_path):
    X = read_maf(write(tmp_path, MAF), sequenced=["quiet", "1E3", "NA", "007"])
    assert X["TP53"].to_dict() == {"quiet": 0, "1E3": 0, "NA": 0, "007": 1}
    X = read_maf(write(tmp_path, "#sequenced_samples: 007 quiet\n" + MAF))
    assert X.loc["quiet"].tolist() == [0, 0]
    with pytest.raises(ValueError, match=r"calls for '007'.*not in sequenced="):
        read_maf(write(tmp_path, MAF), sequenced=[7, "NA", "1E3"])


def test_a_folder_of_one_file_a_case(tmp_path):
    head = "".join(MAF.splitlines(True)[:2])
    for number, calls in enumerate([*MAF.splitlines(True)[2:], ""]):
        (tmp_path / str(number)).mkdir()
        file = tmp_path / str(number) / "masked.maf.gz"
        file.write_bytes(gzip.compress((head + calls).encode()))
    with pytest.warns(UserWarning, match="no call.*sequenced="):
        assert read_maf(tmp_path).to_dict() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MAF[:-4], "line 8.*truncated"),
        (MAF.replace("Silent\t007", "Silent\t"), "line 5.*no Tumor_Sample_Barcode"),
        (MAF.replace("Hugo_Symbol", "Name"), "line 2.*Hugo_Symbol"),
        (MAF.replace("Tumor_Sample_Barcode", "case"), "line 2.*index="),
        (MAF + "KRAS\tSilent\t007\tx\n" * 50 + "\0\0\n", "NUL"),
    ],
)
def test_faults_name_their_cause(tmp_path, text, message):
    with pytest.raises(FileFormatError, match=message):
        read_maf(write(tmp_path, text))


@given(seed=st.integers(0, 999), size=st.integers(100, 700))
def test_chunks_add_up_to_a_cross_table(tmp_path_factory, seed, size):
    rng = np.random.default_rng(seed)
    calls = pd.DataFrame(
        {
            "Hugo_Symbol": rng.choice(list("ABCDEFGHIJ"), 40),
            "Variant_Classification": rng.choice(["Silent", "Splice_Site"], 40),
            "case": rng.choice(list("pqrstuv"), 40),
        }
    )
    path = tmp_path_factory.mktemp("maf") / "calls.maf"
    path.write_text(calls.to_csv(sep="\t", index=False) + "\n" * 9)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_chunks, "_CHARACTERS_PER_CHUNK", size)
        X, burden = read_maf(path, index="case", return_burden=True)
    kept = calls[calls["Variant_Classification"] != "Silent"]
    table = pd.crosstab(kept["case"], kept["Hugo_Symbol"])
    table = table.reindex(calls["case"].unique(), fill_value=0)
    assert X.to_dict() == table.clip(upper=1).to_dict()
    assert burden.tolist() == table.sum(axis=1).tolist()


def test_tcgas_leukaemias(reference):
    path = reference / "data/formats/maf/tcga_laml.maf.gz"
    X, burden = read_maf(path, return_burden=True)
    assert X.shape == (193, 1241)
    assert (burden == 0).sum() == 1
    assert X[["FLT3", "DNMT3A", "NPM1"]].sum().tolist() == [52, 48, 33]
    with pytest.raises(FileFormatError, match=r"a MAF.*read_maf"):
        read_matrix(path)


def test_joined_files_with_other_columns_are_refused(tmp_path):
    other = "Hugo_Symbol Variant_Classification Note Tumor_Sample_Barcode\n"
    text = MAF + f"{other}EGFR Missense_Mutation x 008\n".replace(" ", "\t")
    with pytest.raises(FileFormatError, match=r"line 9: .*another MAF"):
        read_maf(write(tmp_path, text))


def test_a_burden_that_adds_up_several_callers_is_reported(tmp_path):
    files = [write(tmp_path, MAF, name) for name in ("muse.maf", "mutect.maf")]
    with pytest.warns(UserWarning, match="'007'.* several files"):
        read_maf(files, return_burden=True)


WIDE = "Hugo_Symbol Variant_Classification Allele Tumor_Sample_Barcode Note\n".replace(
    " ", "\t"
)


@pytest.mark.parametrize("sep", ["\t", ","])
@pytest.mark.parametrize("n_before", [2, 50])
@pytest.mark.parametrize("note", ["x", ""])
@pytest.mark.parametrize("header", [WIDE, WIDE.replace("\n", "\t\n")])
def test_a_stray_separator_is_refused(tmp_path, sep, n_before, note, header):
    call = f"TP53\tSplice_Site\tT\tp1\t{note}\n"
    shifted = f"KRAS\tSplice_Site\t\tG\tp1\t{note}\n"
    text = header + call * n_before + shifted + call
    with pytest.raises(FileFormatError, match=f"line {n_before + 2}: .*stray"):
        read_maf(write(tmp_path, text.replace("\t", sep)))


@pytest.mark.parametrize("sep", ["\t", ","])
def test_separators_at_the_end_of_the_first_rows_change_nothing(tmp_path, sep):
    call = "TP53\tSplice_Site\t\tp1\tx\n"
    text = (WIDE + call * 3).replace("\n", "\t\n") + call.replace("p1", "p2") * 50
    found = read_maf(write(tmp_path, text.replace("\t", sep)))
    assert found.to_dict() == {"TP53": {"p1": 1, "p2": 1}}


def test_a_lost_tab_is_reported(tmp_path):
    text = WIDE + "TP53\tSplice_Site\tT\tp1\tx\n" * 50 + "KRAS\tSplice_Site\tGp1\tx\n"
    with pytest.warns(UserWarning, match="line.*52.* fewer cells"):
        read_maf(write(tmp_path, text))
