import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from fsspec import open as open_compressed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_omics.io import FileFormatError, read_clinical, read_matrix

CLEAN = "gene,007,NA,1E3\nSEPT2,1.5,-2,0.25\nNA,,4e-2,NA\n0012,7,8,9.125\n"
EXPECTED = pd.DataFrame(
    [[1.5, np.nan, 7], [-2, 0.04, 8], [0.25, np.nan, 9.125]],
    ["007", "NA", "1E3"],
    ["SEPT2", "NA", "0012"],
)
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "letter case": CLEAN.replace("gene", "GENE").replace(",NA\n", ", n/a \n"),
    "title": "Expression, log2\n# exported today\n\n" + CLEAN,
    "padded title": "Expression,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()),
    "left margin": "".join(f",{line}\n" for line in CLEAN.split()),
    "commented header": "#" + CLEAN,
    "gct": "#1.2\n3\t3\n"
    + "\n".join(line.replace(",", "\tname\t", 1) for line in CLEAN.split()).replace(
        ",", "\t"
    ),
    "geo": '!Series_title\t"A study"\n!series_matrix_table_begin\n'
    + CLEAN.replace(",", "\t")
    + "!series_matrix_table_end\n",
}


def write(folder, text, name="matrix.txt"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def assert_expected(X):
    assert (X.index.tolist(), X.columns.tolist()) == (
        EXPECTED.index.tolist(),
        EXPECTED.columns.tolist(),
    )
    assert_array_equal(X, EXPECTED)


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, how):
    assert_expected(read_matrix(write(tmp_path, SAVED[how])))


def test_workbooks_archives_and_r_tables(tmp_path):
    EXPECTED.to_excel(tmp_path / "matrix.xlsx", startrow=2)
    assert_expected(read_matrix(tmp_path / "matrix.xlsx", samples="rows"))
    (tmp_path / "matrix.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_expected(read_matrix(tmp_path / "matrix.csv.gz"))
    assert_expected(
        read_matrix(write(tmp_path, CLEAN.removeprefix("gene,")), samples="columns")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[:-8], "line 4.*truncated"),
        (CLEAN.replace("-2,", "-2,3,"), "line 2.*5 cells"),
        (CLEAN.replace("8", "eight"), "line 4.*'eight'.*'NA'"),
        (CLEAN.replace("8", "-Inf"), "line 4.*'-Inf'"),
        (CLEAN.replace("gene", "sample"), "samples='rows' if they are 'SEPT2'"),
        (CLEAN.replace("0012", "NA"), "line 4.*duplicated: 'NA'.*duplicates="),
        (CLEAN.replace("1E3", "007"), "line 1.*sample id.*'007'"),
        (CLEAN.replace("0012", ""), "line 4.*no id"),
        (CLEAN.partition("\n")[2], "line 1.*expected a header"),
        ("gene\ta\tb\nX\t1,234\t5\n", "line 2.*'1,234'.*decimal"),
        ("gene;a;b\nX;1,5;1.234,5\n", "line 2.*'1.234,5'.*thousands"),
        (SAVED["gct"].rpartition("\n")[0], "line 5.*declares 3 rows"),
        (SAVED["geo"].rpartition("!")[0], "line 6.*truncated"),
        ("", "no table"),
    ],
)
def test_faults_name_their_line_and_cause(tmp_path, text, message):
    with pytest.raises(FileFormatError, match=message):
        read_matrix(write(tmp_path, text))


def test_a_truncated_archive_names_its_line(tmp_path):
    text = "gene,a,b\n" + "".join(
        f"g{number},{number**3},1\n" for number in range(20_000)
    )
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(text.encode())[:50_000])
    with pytest.raises(FileFormatError, match=r"line \d{4}.*truncated"):
        read_matrix(tmp_path / "cut.csv.gz")


def test_duplicates_are_combined_on_request_and_dates_reported(tmp_path):
    path = write(
        tmp_path, "Hugo_Symbol\tEntrez_Gene_Id\ta\n2-Sep\t1\t1\n2-Sep\t2\t4\n\t3\t5\n"
    )
    with pytest.warns(UserWarning, match="turned into dates"):
        X, annotations = read_matrix(path, duplicates="mean", return_annotations=True)
    assert X.loc["a"].to_dict() == {"2-Sep": 2.5, "3": 5}
    assert annotations["Entrez_Gene_Id"].tolist() == ["1", "2", "3"]


@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 6)),
    sep=st.sampled_from(",;\t|"),
    seed=st.integers(0, 999),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, shape, sep, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("round") / "X.csv"
    X = pd.DataFrame(
        np.where(rng.random(shape) < 0.4, np.nan, rng.standard_normal(shape))
    )
    X = X.add_prefix("gene, ").add_prefix("p", axis=0).rename_axis("patient")
    X.to_csv(path, sep=sep, decimal="," if sep == ";" else ".")
    read = read_matrix(path)
    assert read.columns.tolist() == X.columns.tolist()
    assert_allclose(read, X, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("geo/GSE19161_series_matrix.txt.gz", (61, 658), {"comment": "!"}),
        ("geo/GSE51280_series_matrix.txt", (24, 123), {"comment": "!"}),
        ("gct/Leukemia_hgu95av2.first300.gct", (48, 300), {"skiprows": 2}),
        ("gct/test_p100.gct", (96, 96), {"skiprows": [0, 1, *range(3, 22)]}),
        ("cbioportal/nsclc_pd1_msk_2018/data_cna.txt", (240, 517), {}),
        ("cbioportal/mrna/data_expression_median.txt", (526, 6), {}),
        ("cbioportal/mrna/archived_data_expression_median_normals.txt", (8, 300), {}),
        ("xena/KIRC_miRNA_HiSeq_gene.gz", (311, 200), {}),
    ],
)
def test_published_matrices(reference, name, shape, options):
    path = reference / "data/formats" / name
    X, expected = (
        read_matrix(path),
        pd.read_csv(path, sep="\t", index_col=0, **options).iloc[:, -shape[0] :].T,
    )
    assert X.shape == shape
    assert X.index.tolist() == expected.index.tolist()
    assert X.columns.tolist() == expected.columns.astype(str).tolist()
    assert_array_equal(X, expected)


def test_published_faults(reference):
    folder = reference / "data/formats"
    with pytest.raises(FileFormatError, match="empty table"):
        read_matrix(folder / "geo/GSE99709_series_matrix.txt.gz")
    for reader in (read_matrix, read_clinical):
        with pytest.raises(FileFormatError, match="15 column annotation"):
            reader(folder / "gct/modzs_n25x50.gct")


@pytest.mark.parametrize(
    ("text", "marker"),
    [
        ("gene,a\nA,-999.0\nB,n/a", -999),
        ("gene;a\nA;-99,9\nB;n.a.", "-99,9"),
        ("gene;a;b\nA;.;0,5\nB;;1", "."),
        ("#1.3\n2\t1\t1\t0\ng\td\ta\nA\tx\t-666\nB\tx\tNaN", ()),
    ],
)
def test_markers_are_missing_however_they_are_written(tmp_path, text, marker):
    assert read_matrix(write(tmp_path, text), na_values=marker).loc["a"].isna().all()


def test_row_numbers_are_dropped_and_doubtful_headers_refused(tmp_path):
    numbered = '"","gene","a"\n"1","TP53",1\n"2","MYC",2\n'
    assert read_matrix(write(tmp_path, numbered)).loc["a"].to_dict() == {
        "TP53": 1,
        "MYC": 2,
    }
    for text in ("ENSG01\t10\nENSG02\t5\n", "Counts, batch, 2\ngene,101,102\nA,1,2\n"):
        with pytest.raises(FileFormatError, match="header="):
            read_matrix(write(tmp_path, text), samples="columns")


@pytest.mark.parametrize(
    "text",
    [
        "gene,a,b\nX,1,2\nY,3,4\n__no_feature,9,9\n__alignment_not_unique,8,8\n",
        "gene,a,b\nN_unmapped,9,9\nN_noFeature,9,9\nX,1,2\nY,3,4\n",
        "patient,X,Y,X__no_feature\na,1,3,9\nb,2,4,9\n",
        "gene,gene_length,a,b\nX,900,1,2\nY,800,3,4\n",
        "gene,a,b,Length,gene_name\nX,1,2,900,x\nY,3,4,800,y\n",
        "Geneid,Chr,Start_Position,txEnd,a,b\nX,1,5,9,1,2\nY,X,5,9,3,4\n",
        "patient,sample_id,X,Y\na,11,1,3\nb,12,2,4\n",
        "Unnamed: 0,gene,a,b\n0,X,1,2\n1,Y,3,4\n",
        "gene,a,b,a\nX,1,2,1\nY,3,4,3\nX,1,2,1\n",
        "Hybridization REF,a,b\nComposite Element REF,log2,log2\nX,1,2\nY,3,4\n",
        "gene,a,b\nX,1,2\ngene,a,b\nY,3,4\n",
    ],
)
def test_what_is_no_measurement_is_left_out(tmp_path, text):
    X = read_matrix(write(tmp_path, text))
    assert X.to_dict() == {"X": {"a": 1, "b": 2}, "Y": {"a": 3, "b": 4}}


def test_genes_that_sound_like_annotations_stay(tmp_path):
    X = read_matrix(write(tmp_path, "patient,IDS,GC,TOTAL\na,1,2,3\n"))
    assert X.columns.tolist() == ["IDS", "GC", "TOTAL"]


FIREHOSE = """Hybridization REF\tGSM1\tGSM1\tGSM2\tGSM2
gene_id\traw_count\ttranscript_id\traw_count\ttranscript_id
X\t1\tuc1\t2\tuc1
Y\t3\tuc2\t4\tuc2
"""


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (FIREHOSE, "column=.*'raw_count'", {"column": "raw_count"}),
        (
            "gene,bp,GSM1,GSM2\nX,9,1,2\nY,8,3,4\n",
            "n_annotations=1",
            {"n_annotations": 1},
        ),
        (
            "gene,pathway,GSM1,GSM2\nX,p,1,2\nY,q,3,4\n",
            "n_annotations=1",
            {"n_annotations": 1},
        ),
        (
            "gene,GSM1,GSM2\nclass,ill,well\nX,1,2\nY,3,4\n",
            "n_header_rows=",
            {"n_header_rows": 2},
        ),
        (",ill,well\ngene,GSM1,GSM2\nX,1,2\nY,3,4\n", "header=", {"header": 2}),
        ("X,Y,who\n1,3,GSM1\n2,4,GSM2\n", "index=", {"index": "who"}),
        ("probe,symbol,GSM1,GSM2\n,X,1,2\n,Y,3,4\n,,5,6\n", "index=", None),
    ],
)
def test_a_refusal_names_the_argument_that_settles_it(tmp_path, text, message, options):
    with pytest.raises(FileFormatError, match=message):
        read_matrix(write(tmp_path, text))
    if options:
        X = read_matrix(write(tmp_path, text), **options)
        assert X.to_dict("list") == {"X": [1, 2], "Y": [3, 4]}
        assert X.index.tolist() == ["GSM1", "GSM2"]


def test_index_chooses_among_gene_ids(tmp_path):
    path = write(tmp_path, "Hugo_Symbol,Entrez_Gene_Id,a\nTP53,7157,1\nMYC,4609,2\n")
    X, annotations = read_matrix(path, index="Entrez_Gene_Id", return_annotations=True)
    assert X.loc["a"].to_dict() == {"7157": 1, "4609": 2}
    assert annotations["Hugo_Symbol"].to_dict() == {"7157": "TP53", "4609": "MYC"}


def test_nameless_genes_are_never_averaged(tmp_path):
    path = write(tmp_path, "gene,a\nX,1\nNA,10\nNA,0\n,5\n")
    with pytest.warns(UserWarning, match="dropped 3 feature"):
        assert read_matrix(path, duplicates="mean").columns.tolist() == ["X"]


def test_repeated_samples_are_combined_on_request(tmp_path):
    path = write(tmp_path, "gene,a,b,a\nX,1,5,3\n")
    with pytest.raises(FileFormatError, match=r"sample id.*duplicates="):
        read_matrix(path)
    with pytest.warns(UserWarning, match="mean of the repeated sample.*'a'"):
        assert read_matrix(path, duplicates="mean")["X"].to_dict() == {"a": 2, "b": 5}


LONG = """Hugo_Symbol Entrez_Gene_Id Sample_Id Value cbp_driver
X 1 a -1 Putative_Driver
NA 2 a 2 NA

X 1 b 0.5 NA
""".replace(" ", "\t")


@pytest.mark.parametrize("sep", ["\t", ";"])
def test_the_long_format(tmp_path, sep):
    text = LONG.replace("\t", sep)
    X = read_matrix(write(tmp_path, text))
    assert X.fillna(9).to_dict() == {"X": {"a": -1, "b": 0.5}, "2": {"a": 2, "b": 9}}
    path = write(tmp_path, text + sep.join(["X", "1", "b", "2", "NA\n"]))
    with pytest.raises(FileFormatError, match=r"line 5: 'X' has several values in 'b'"):
        read_matrix(path)
    assert read_matrix(path, duplicates="max").loc["b", "X"] == 2


def test_cbioportals_long_copy_number(reference):
    path = reference / "data/formats/cbioportal/data_cna_discrete_long.txt"
    long = pd.read_csv(path, sep="\t")
    expected = long.pivot(index="Sample_Id", columns="Hugo_Symbol", values="Value")
    X = read_matrix(path)
    assert X.shape == (25, 8)
    assert_array_equal(X.loc[expected.index, expected.columns], expected)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_every_compression(tmp_path, suffix):
    EXPECTED.rename_axis("patient").to_csv(tmp_path / f"matrix.csv.{suffix}")
    assert_expected(read_matrix(tmp_path / f"matrix.csv.{suffix}"))


def test_zstd(tmp_path):
    path = tmp_path / "matrix.csv.zst"
    with open_compressed(str(path), "wt", compression="zstd") as file:
        file.write(CLEAN)
    assert_expected(read_matrix(path))


def test_a_zip_of_several_files_is_refused(tmp_path):
    path = tmp_path / "matrix [1].zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("__MACOSX/._a.csv", "")
    assert_expected(read_matrix(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(FileFormatError, match="holds 2 files"):
        read_matrix(path)


def test_a_column_that_could_be_a_sample_is_not_dropped_in_silence(tmp_path):
    path = write(tmp_path, "gene,POS,NEG\nX,1,2\n")
    with pytest.warns(UserWarning, match="'POS'.*n_annotations="):
        assert read_matrix(path).index.tolist() == ["NEG"]
    assert read_matrix(path, n_annotations=0).index.tolist() == ["POS", "NEG"]


def test_declared_markers_are_no_words(tmp_path):
    path = write(tmp_path, "gene,a,b\nX,ND,ND\nY,low,2\n")
    assert read_matrix(path, na_values=["ND", "low"]).count().tolist() == [0, 1]
