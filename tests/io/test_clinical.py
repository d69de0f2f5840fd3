import numpy as np
import pandas as pd
import pytest
import xlwt

from sklearn_omics.io import FileFormatError, read_clinical
from tests.io.test_matrix import write

CLEAN = """patient,age,weight,zip,therapy
007,61,70.5,01234,None
NA,[Not Available],80,99999,a b
1E3,45,,10115,NA
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffOur cohort\r\n\r\n" + CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        ("#Id,Age,Weight,Zip,Therapy\n#1,1,1,1,1\n" + CLEAN).replace(",", "\t"),
    ],
)
def test_columns_are_typed_and_ids_stay_text(tmp_path, text):
    table = read_clinical(write(tmp_path, text))
    assert table.index.tolist() == ["007", "NA", "1E3"]
    assert table.fillna({"age": -1, "weight": -1, "therapy": "?"}).to_dict("list") == {
        "age": [61, -1, 45],
        "weight": [70.5, 80, -1],
        "zip": ["01234", "99999", "10115"],
        "therapy": ["None", "a b", "?"],
    }


def test_faults_name_their_line(tmp_path):
    ages = "id,age\n" + "".join(f"p{age},{age}\n" for age in range(80, 89))
    with pytest.warns(UserWarning, match=r"line 11.*'old'.*'age'"):
        assert read_clinical(write(tmp_path, ages + "q,old"))["age"]["p80"] == "80"
    with pytest.raises(FileFormatError, match=r"line 11.*'p80'"):
        read_clinical(write(tmp_path, ages + "p80,3"))
    with pytest.raises(FileFormatError, match=r"line 4.*truncated"):
        read_clinical(write(tmp_path, CLEAN[:-8]))


def test_geo_characteristics_are_sorted_by_key(tmp_path):
    lines = [
        '!Sample_characteristics_ch1\t"age: 50"\t"stage: II"',
        '!Sample_characteristics_ch1\t"stage: I"\t""',
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n!series_matrix_table_end',
    ]
    table = read_clinical(write(tmp_path, "\n".join(lines)))
    assert table.fillna({"age": 0}).to_dict() == {
        "age": {"GSM1": 50, "GSM2": 0},
        "stage": {"GSM1": "I", "GSM2": "II"},
    }


@pytest.mark.parametrize(
    ("name", "n_rows", "column", "first"),
    [
        ("geo/GSE19161_series_matrix.txt.gz", 61, "survival in months", 66),
        ("geo/GSE51280_series_matrix.txt", 24, "pam50_call", "Basal"),
        ("geo/GSE99709_series_matrix.txt.gz", 12, "treated with", "Vehicle"),
        ("gct/test_p100.gct", 96, "cell_id", "MCF7"),
        (
            "cbioportal/nsclc_pd1_msk_2018/data_clinical_patient.txt",
            240,
            "PFS_MONTHS",
            27.2,
        ),
        (
            "cbioportal/nsclc_pd1_msk_2018/data_clinical_sample.txt",
            240,
            "PATIENT_ID",
            "P-0000012",
        ),
        ("xena/KIRC_clinicalMatrix.gz", 945, "OS.time", 385),
    ],
)
def test_published_tables(reference, name, n_rows, column, first):
    table = read_clinical(reference / "data/formats" / name)
    assert (len(table), table[column].iloc[0]) == (n_rows, first)


@pytest.mark.parametrize("corner", ["", "#id\t"])
def test_a_table_of_text_keeps_its_first_patient(tmp_path, corner):
    table = read_clinical(
        write(tmp_path, f"{corner}sex\ttype\np1\tf\tLumA\np2\tm\tHer2\n")
    )
    assert table.to_dict("index")["p1"] == {"sex": "f", "type": "LumA"}


def test_a_point_among_decimal_commas_is_not_guessed(tmp_path):
    with pytest.warns(UserWarning, match=r"line 2.*'1\.234'"):
        table = read_clinical(write(tmp_path, "id;days;bmi\nA;1.234;22,5\nB;850;27,1"))
    assert table.loc["A"].tolist() == ["1.234", 22.5]


def test_a_label_in_two_letter_cases_is_reported(tmp_path):
    with pytest.warns(
        UserWarning, match="line 4: column 'sex' has both 'male' and 'Male'"
    ):
        read_clinical(write(tmp_path, "id,sex\na,male\nb,female\nc,Male\n"))


def test_a_row_of_totals_is_refused(tmp_path):
    with pytest.raises(FileFormatError, match="line 4: the last row, 'Total'"):
        read_clinical(write(tmp_path, "id,age\na,50\nb,60\nTotal,110\n"))


@pytest.mark.parametrize(
    "text",
    [
        '"","id","days"\n"1",3,100\n"2",1,200\n',
        '"","id","days"\n"7",3,100\n"2",1,200\n',
        ",Unnamed: 0,case_id,days\n0,0,3,100\n1,1,1,200\n",
        "days,id\n100,3\n200,1\n",
        "id,days,days\n3,100,100\n1,200,200\n3,100,100\n",
        "id,days\n3,100\nid,days\n1,200\n",
    ],
)
def test_row_numbers_and_copies_are_no_data(tmp_path, text):
    assert read_clinical(write(tmp_path, text)).to_dict() == {
        "days": {"3": 100, "1": 200}
    }


@pytest.mark.parametrize(
    ("text", "message", "options", "ids"),
    [
        (",tumour,age\n1,T7,50\n2,T9,60\n", "'tumour'.*index=", {"index": 1}, "T7 T9"),
        (",tumour,age\n1,T7,50\n2,T9,60\n", "index=0", {"index": 0}, "1 2"),
        (",study_no,dead\n1,2,0\n2,1,0\n", "'study_no'", {"index": "study_no"}, "2 1"),
        (
            "Patient,Age\nText,Number\nPATIENT_ID,AGE\na,1\n",
            "header=",
            {"header": 3},
            "a",
        ),
        ("id;code;days\na;153.9;1.200\nb;1;850\n", "decimal=", {"decimal": "."}, "a b"),
        ("id,age\na,50\na,60\nb,1\n", "duplicates=", {"duplicates": "first"}, "a b"),
        (
            "id,age,size\nunit,years,mm\na,50,1\nb,60,2\n",
            "line 2.*n_header_rows=",
            {"n_header_rows": 2},
            "a b",
        ),
    ],
)
def test_a_refusal_names_the_argument_that_settles_it(
    tmp_path, text, message, options, ids
):
    with pytest.raises(FileFormatError, match=message):
        read_clinical(write(tmp_path, text))
    assert read_clinical(write(tmp_path, text), **options).index.tolist() == ids.split()


@pytest.mark.parametrize("heading", ["bcr_patient_barcode", "barcode", ""])
def test_a_barcode_wins_over_its_last_four_letters(tmp_path, heading):
    text = f"{heading},patient_id,age\nTCGA-A1-A0SB,A0SB,70\nTCGA-A1-A0SD,A0SD,59\n"
    table = read_clinical(write(tmp_path, text))
    assert table.index.tolist() == ["TCGA-A1-A0SB", "TCGA-A1-A0SD"]
    assert read_clinical(write(tmp_path, text), index="patient_id").index[0] == "A0SB"


@pytest.mark.parametrize("key", ["sample", "sample id", "patient"])
def test_geo_keeps_its_accessions(tmp_path, key):
    lines = [
        f'!Sample_characteristics_ch1\t"{key}: T1"\t"{key}: T2"',
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n!series_matrix_table_end',
    ]
    path = write(tmp_path, "\n".join(lines))
    assert read_clinical(path)[key].to_dict() == {"GSM1": "T1", "GSM2": "T2"}
    assert read_clinical(path, index=key).index.tolist() == ["T1", "T2"]


def test_thousands_in_a_file_with_semicolons(tmp_path):
    path = write(tmp_path, "id;days\nA;1.200\nB;850\n")
    with pytest.raises(FileFormatError, match=r"'1\.200'.*decimal="):
        read_clinical(path)
    assert read_clinical(path, decimal=",")["days"].tolist() == [1200, 850]
    assert read_clinical(path, decimal=".")["days"].tolist() == [1.2, 850]
    assert read_clinical(write(tmp_path, "id;x\nA;1.200\nB;0.5\n"))["x"].iloc[0] == 1.2


def test_cbioportals_markers_and_bounds(tmp_path):
    cells = ["61", "[Null]", "Not Available", "Not Applicable", ">89"]
    rows = [f"p{row}\t{age}\t{'012'[row % 3]}" for row, age in enumerate(cells)]
    text = "\n".join(["PATIENT_ID\tAGE\tNODES", *rows, "q\t40\t>2\n"])
    with pytest.warns(UserWarning, match="AGE|NODES") as caught:
        table = read_clinical(write(tmp_path, text))
    assert "line 6: found '>89'" in str(caught[0].message)
    assert table["AGE"].fillna(-1).tolist() == [61, -1, -1, -1, 89, 40]
    assert table["NODES"].iloc[-2:].tolist() == ["1", ">2"]


def test_a_short_row_is_padded_and_reported(tmp_path):
    with pytest.warns(UserWarning, match="line.s. '3' have fewer cells"):
        table = read_clinical(write(tmp_path, "id,a,b\nx,1,2\ny,3\nz,4,5\n"))
    assert table.fillna(-1).to_numpy().tolist() == [[1, 2], [3, -1], [4, 5]]
    with pytest.raises(FileFormatError, match=r"line 3.*note"):
        read_clinical(write(tmp_path, "id,a,b\nx,1,2\nFrom the registry\n"))


def test_a_spreadsheet_error_is_reported(tmp_path):
    path = tmp_path / "clinical.xlsx"
    pd.DataFrame({"id": ["a", "b"], "bmi": [22.5, "#DIV/0!"]}).to_excel(
        path, index=False
    )
    with pytest.warns(UserWarning, match="row.s. '3' hold spreadsheet errors"):
        assert read_clinical(path)["bmi"].fillna(-1).tolist() == [22.5, -1]


def test_a_workbook_of_1997(tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("patients")
    for row, cells in enumerate([["id", "age"], [7, 50], ["008", 60.5]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    workbook.save(tmp_path / "old.xls")
    assert read_clinical(tmp_path / "old.xls")["age"].to_dict() == {
        "7": 50,
        "008": 60.5,
    }


@pytest.mark.parametrize(
    "text",
    [
        "Hybridization REF\ttcga-a1-0001\ttcga-a1-0002\n"
        "Composite Element REF\tvalue\tvalue\nage\t50\t60\n",
        "admin.batch_number\t1.2.0\t1.2.0\n"
        "patient.bcr_patient_barcode\ttcga-a1-0001\ttcga-a1-0002\nage\t50\t60\n",
    ],
)
def test_firehose_has_its_patients_in_columns(tmp_path, text):
    ages = read_clinical(write(tmp_path, text))["age"]
    assert ages.to_dict() == {"TCGA-A1-0001": 50, "TCGA-A1-0002": 60}


GDC = """cases.case_id cases.submitter_id demographic.vital_status diagnoses.stage \
diagnoses.diagnosis_is_primary_disease treatments.treatment_type
u1 A Dead III false Drug
u1 A Dead I true Drug
u1 A Dead I true Radiation
u2 B Alive IV false Drug
u3 C Alive II '-- Drug
u3 C Alive III '-- Drug
""".replace(" ", "\t")


def test_a_gdc_case_has_its_primary_diagnosis_or_none(tmp_path):
    with pytest.warns(UserWarning, match="'C' have several diagnoses"):
        table = read_clinical(write(tmp_path, GDC))
    assert table["stage"].fillna("?").to_dict() == {"A": "I", "B": "?", "C": "?"}
    assert table["vital_status"].tolist() == ["Dead", "Alive", "Alive"]
    assert "treatment_type" not in table


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("year", "n_deaths", "days"),
    [(2018, 24, 54_932), (2021, 19, 77_410), (2025, 11, 41_293)],
)
def test_the_gdcs_three_layouts(reference, year, n_deaths, days):
    table = read_clinical(reference / f"data/formats/gdc/clinical_{year}.tsv")
    assert table.index.str.fullmatch(r"TCGA-\w\w-\w{4}").sum() == len(table) == 60
    assert (table["vital_status"].str.lower() == "dead").sum() == n_deaths
    assert table["days_to_death"].fillna(table["days_to_last_follow_up"]).sum() == days
    if year == 2025:
        assert table.loc["TCGA-AF-3913", "ajcc_pathologic_stage"] == "Stage IV"


def test_biotab_has_three_header_rows(reference):
    table = read_clinical(reference / "data/formats/gdc/biotab_patient_brca.txt")
    assert len(table) == 20
    assert table.loc["TCGA-3C-AAAU", "last_contact_days_to"] == 3767


def test_infinite_times_stay_numbers(reference):
    with pytest.warns(UserWarning, match="'-Inf'.*na_values="):
        table = read_clinical(reference / "data/formats/maf/tcga_laml_annot.tsv")
    assert np.isneginf(table["days_to_last_followup"]).sum() == 12


@pytest.mark.filterwarnings("error")
def test_ids_and_dates_that_look_like_something_else(tmp_path):
    text = "No.;Case;seen;weight\n1;B7;01.02.2020;70,5\n2;A1;13.02.2020;80\n"
    weights = read_clinical(write(tmp_path, text))["weight"]
    assert weights.to_dict() == {"B7": 70.5, "A1": 80}
    table = read_clinical(write(tmp_path, "id,a,b\n#1,5,1\n#2,,\n# a note,,\n"))
    assert table.index.tolist() == ["#1", "#2"]
