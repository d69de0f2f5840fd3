import gzip

import pytest

from sklearn_omics.io import FileFormatError, read_counts, read_matrix
from tests.io.test_matrix import write


def tabs(text):
    return text.replace(" ", "\t")


HTSEQ = tabs("G1.1 7\nG2.1 0\nG3.1 12\n__no_feature 90\n__ambiguous 5\n")
STAR = tabs(
    "N_unmapped 9 9 9\nN_noFeature 8 8 8\nG1.1 7 1 6\nG2.1 0 0 0\nG3.1 12 2 10\n"
)
GDC = "# gene-model: GENCODE v36\n" + tabs(
    "gene_id gene_name gene_type unstranded stranded_first stranded_second tpm\n"
    "N_unmapped   9 9 9 \nN_ambiguous   8 8 8 \n"
    "G1.1 A coding 7 1 6 0.5\nG2.1 B coding 0 0 0 0.0\nG3.1 A coding 12 2 10 1.5\n"
)
FILES = {
    "p1.htseq.counts": HTSEQ,
    "p1.csv": "\ufeffCounts\r\n\r\n" + HTSEQ.replace("\t", ";").replace("\n", ";\r\n"),
    "p1.txt": HTSEQ.replace("\n", "\n\t\n\n"),
    "p1_counts.tsv": "gene\t101\n" + HTSEQ,
    "p1.tsv": HTSEQ.replace("\t", "\tname\t"),
    "p1_ReadsPerGene.out.tab": STAR,
    "p1.rna_seq.augmented_star_gene_counts.tsv": GDC,
    "p1/quant.sf": tabs(
        "Name Length EffectiveLength TPM NumReads\n"
        "G1.1 9 8 0.1 7.000\nG2.1 9 8 0 0.000\nG3.1 9 8 0.3 12.000\n"
    ),
    "p1.counts.txt": '# Program:featureCounts; Command:"a" "b"\n'
    + tabs(
        "Geneid Chr Start End Strand Length p1.bam\n"
        "G1.1 1;1 1;5 3;9 +;+ 8 7\nG2.1 2 1 9 - 9 0\nG3.1 X 1 9 - 9 12\n"
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_every_tool_gives_the_same_counts(tmp_path, name):
    (tmp_path / "p1").mkdir()
    write(tmp_path, FILES[name], name)
    X = read_counts(tmp_path)
    assert X.to_dict("index") == {"p1": {"G1.1": 7, "G2.1": 0, "G3.1": 12}}


def test_index_and_column(tmp_path):
    path = write(tmp_path, GDC)
    assert read_counts(path, index="gene_name").iloc[0].to_dict() == {"A": 19, "B": 0}
    assert read_counts(path, column="tpm").iloc[0].tolist() == [0.5, 0, 1.5]
    with pytest.raises(FileFormatError, match="read_counts"):
        read_matrix(path)
    star = read_counts({"a": write(tmp_path, STAR)}, column="stranded_second")
    assert star.loc["a"].tolist() == [6, 0, 10]
    grouped = write(tmp_path, HTSEQ.replace("12", "12.000"))
    assert read_counts(grouped, decimal=",").iloc[0].tolist() == [7, 0, 12_000]


def test_genes_are_matched_by_name(tmp_path):
    write(tmp_path, HTSEQ, "a.txt")
    write(tmp_path, tabs("G3.1 3\nG1.1 1\nG2.1 2\n"), "b.txt")
    assert read_counts(tmp_path).loc["b"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HTSEQ[:14], "b.txt: this file has 2 genes.*'G3.1'.*truncated"),
        (HTSEQ.replace("G2.1", "G2.2"), "'G2.1', 'G2.2'.*different annotations"),
        (HTSEQ.replace("12", "many"), "b.txt, line 3.*'many'"),
        (HTSEQ.replace("12", ""), "line 3.*missing"),
        (HTSEQ.replace("12", "12.000"), r"'12\.000' may separate thousands"),
        (HTSEQ.replace("7", "NA"), "line 1.*missing"),
        (HTSEQ.replace("12", "-1"), "line 3.*negative"),
        (tabs("gene a b\nG1.1 1 2\n"), "column=.*read_matrix"),
    ],
)
def test_faults_name_their_file(tmp_path, text, message):
    write(tmp_path, HTSEQ, "a.txt")
    write(tmp_path, text, "b.txt")
    with pytest.raises(FileFormatError, match=message):
        read_counts(tmp_path)


def test_a_gdc_download_is_named_by_its_sheet(tmp_path):
    sheet = ["File ID\tFile Name\tSample ID"]
    for number, sample in enumerate(["T2", "T1", "T1"]):
        (tmp_path / f"u{number}").mkdir()
        name = f"{number}.htseq.counts.gz"
        text = HTSEQ.replace("7", str(number))
        (tmp_path / f"u{number}" / name).write_bytes(gzip.compress(text.encode()))
        write(tmp_path / f"u{number}", "id\tnote\n", "annotations.txt")
        sheet.append(f"u{number}\t{name}\t{sample}")
    sheet.append("u9\tcalls.maf.gz\tT1, N1")
    write(tmp_path, "\n".join(sheet), "gdc_sample_sheet.2025-01-01.tsv")
    with pytest.raises(ValueError, match=r"'T1' have several files.*duplicates="):
        read_counts(tmp_path)
    summed = read_counts(tmp_path, duplicates="sum")
    assert summed["G1.1"].to_dict() == {"T2": 0, "T1": 3}
    (tmp_path / "u2/2.htseq.counts.gz").rename(tmp_path / "u2/3.htseq.counts.gz")
    with pytest.raises(FileFormatError, match=r"does not list '3\.htseq"):
        read_counts(tmp_path)
    (tmp_path / "u2/3.htseq.counts.gz").unlink()
    with pytest.warns(UserWarning, match="1 more file.*download complete"):
        assert len(read_counts(tmp_path)) == 2


def test_a_published_htseq_file(reference):
    path = reference / "data/formats/gdc/sample.htseq.counts.gz"
    rows = [line.split() for line in gzip.decompress(path.read_bytes()).splitlines()]
    expected = {gene.decode(): int(count) for gene, count in rows[:-5]}
    assert read_counts(path).loc["sample"].to_dict() == expected


def test_files_of_one_name_are_named_after_their_folders(tmp_path):
    for sample in "ab":
        (tmp_path / sample).mkdir()
        text = "gene_id,raw_count,scaled_estimate\nA1BG|1,12.520,1e-6\n"
        (tmp_path / sample / "rsem.txt").write_text(text)
    assert read_counts(tmp_path).to_dict() == {"A1BG|1": {"a": 12.52, "b": 12.52}}
