import numpy as np
import pandas as pd
import pytest

from sklearn_omics._core.genome import Loci
from sklearn_omics.io import aggregate_features, read_gmt
from tests.io.test_matrix import write


def aggregated(columns, *mapping):
    X = pd.DataFrame([np.arange(1.0, len(columns) + 1)], columns=columns)
    return aggregate_features(X, *mapping).iloc[0].to_dict()


def test_probes_become_genes():
    X = pd.DataFrame([[1, 2, 5, np.nan], [3, np.nan, 5, np.nan]], columns=range(10, 14))
    genes = pd.Series({10: "A", 11: "A", 12: None, 13: "B"})
    with pytest.warns(UserWarning, match="Dropped 1 of 4 columns.*'12'"):
        summed = aggregate_features(X, genes, how="sum")
    assert summed.fillna(-1).to_dict("list") == {"A": [3, 3], "B": [-1, -1]}
    with pytest.raises(ValueError, match=r"'A'.*'10'"):
        aggregate_features(X, {"A": 10})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ours", ["", ".5"])
@pytest.mark.parametrize("theirs", ["", ".5", ".8"])
def test_ensembl_versions_do_not_matter(ours, theirs):
    mapping = {f"ENSG01{theirs}": "A", f"ENSG02{theirs}": "B"}
    assert aggregated([f"ENSG01{ours}", f"ENSG02{ours}"], mapping) == {"A": 1, "B": 2}


def test_only_ensembl_ids_have_versions():
    mapping = {"ENSG01": "A", "AC1.1": "B"}
    with pytest.warns(UserWarning, match="Dropped 2 of 3"):
        assert aggregated(["ENSG01.1", "ENSG01.1_PAR_Y", "AC1.2"], mapping) == {"A": 1}


@pytest.mark.filterwarnings("error")
def test_joined_names():
    assert aggregated(["A|1", "?|2", "?|3", "A /// B"]) == {
        "A": 1,
        "2": 2,
        "3": 3,
        "B": 4,
    }
    genes = pd.DataFrame({"symbol": ["A", "B", "C"], "entrez": [1, 2, 3]})
    assert aggregated(["OLD|1", "2///3"], genes) == {"A": 1, "B": 2, "C": 2}
    assert aggregated(["p"], {"p": "A///B///A"}) == {"A": 1, "B": 1}


def test_genes_without_a_symbol_are_not_one_gene():
    with pytest.warns(UserWarning, match="Dropped 2 of 3"):
        assert aggregated(list("pqr"), {"p": "A", "q": "---", "r": "NA"}) == {"A": 1}


@pytest.mark.parametrize("date", ["2-Sep", "Sep-02", "3/1/2019", "01.03.19", "43160"])
def test_dates_among_symbols_are_reported(date):
    with pytest.warns(UserWarning, match=f"'{date}' look like.*dates"):
        aggregated(["TP53", "SEPT2", "MARCH1", "DEC1", "OCT-4", date])


@pytest.mark.filterwarnings("error")
def test_entrez_ids_are_no_dates():
    assert list(aggregated([7157, 43160])) == ["7157", "43160"]


def test_enrichrs_weights_are_no_part_of_a_name(tmp_path):
    sets = read_gmt(write(tmp_path, "a, b\t\tTP53,1.0\tMYC,0.25\t\n"))
    assert sets["a, b"] == ("TP53", "MYC")


def test_positions_locate_other_spellings():
    positions = pd.DataFrame({"chromosome": 1, "position": [3, 2, 1]})
    positions.index = ["ENSG00000000001", "TP53", "MYC"]
    names = ["expr:ENSG00000000001.5", "expr:TP53|7157", "expr:X", "expr:MYC"]
    assert Loci.find(positions, np.array(names, object)).features.tolist() == [3, 1, 0]
