import pandas as pd
import pytest

from sklearn_omics.annotation import GeneSets, Ontology
from sklearn_omics.io import FileFormatError, read_gaf, read_gmt, read_obo

OBO = """format-version: 1.2

[Term]
id: GO:1
name: cell cycle

[Term]
id: GO:2
name: mitosis
alt_id: GO:20
is_a: GO:1 ! cell cycle

[Term]
id: GO:3
name: regulation of mitosis
relationship: regulates GO:2

[Term]
id: GO:4
is_obsolete: true

[Typedef]
id: regulates
"""


def annotation(gene, term, qualifier="involved_in", evidence="IDA"):
    rest = "\t\tP\t\t\tprotein\ttaxon:9606\t2020\tDB\n"
    return f"DB\tP1\t{gene}\t{qualifier}\t{term}\tPMID:1\t{evidence}{rest}"


def write(folder, text):
    (folder / "file").write_text(text)
    return folder / "file"


def test_the_true_path_rule(tmp_path):
    ontology = read_obo(write(tmp_path, OBO))
    rows = [
        ("A", "GO:20"),
        ("B", "GO:3"),
        ("C", "GO:2", "NOT|involved_in"),
        ("D", "GO:1", "", "IEA"),
    ]
    annotations = read_gaf(
        write(
            tmp_path, "!gaf-version: 2.2\n" + "".join(annotation(*row) for row in rows)
        )
    )
    sets = GeneSets.from_go(annotations, ontology)
    assert dict(sets) == {"GO:1": ("A", "D"), "GO:2": ("A",), "GO:3": ("B",)}
    assert sets.descriptions["GO:2"] == "mitosis"
    options = {"relations": "all", "exclude_evidence": "IEA", "min_size": 2}
    assert dict(GeneSets.from_go(annotations, ontology, **options)) == {
        "GO:1": ("A", "B"),
        "GO:2": ("A", "B"),
    }
    with pytest.warns(UserWarning, match="obsolete"):
        GeneSets.from_go(
            pd.DataFrame({"symbol": "A", "go_id": ["GO:4", "GO:1"]}), ontology
        )


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_gmt, "a\tna\tX\nb\tna\n", "line 2"),
        (read_gmt, "a\tna\tX\na\tna\tY\n", "line 2.*also on line 1"),
        (read_gaf, annotation("A", "GO:1") + "DB\tP1\tB\n", "line 2.*truncated"),
        (read_gaf, annotation("A", "mitosis"), "line 1.*GO identifier"),
        (read_obo, "[Term]\nid: GO:1\nnonsense\n", "line 3"),
        (read_obo, "[Term]\nid: GO:1\nis_a: GO:9\n", "line 3.*not defined"),
        (
            read_obo,
            OBO.replace("cell cycle\n", "x\nis_a: GO:2\n", 1),
            r"line \d+.*cycle",
        ),
    ],
)
def test_malformed_files_name_their_line(tmp_path, reader, text, message):
    with pytest.raises(FileFormatError, match=message):
        reader(write(tmp_path, text))


def test_propagation_reproduces_bioconductor(reference):
    folder = reference / "data/annotation"
    direct, terms, parents = (
        pd.read_csv(folder / f"go_bp_{name}.tsv.gz", sep="\t", keep_default_na=False)
        for name in ("direct", "terms", "parents")
    )
    ontology = Ontology(terms.set_index("go_id")["name"], parents=parents)
    ours = GeneSets.from_go(direct, ontology, relations="all")
    expected = read_gmt(folder / "go_bp_propagated.gmt.gz")
    assert len(ours) == len(expected) == 15_975
    assert all(set(ours[term]) == set(genes) for term, genes in expected.items())


def test_published_files_are_read(reference):
    folder = reference / "data/formats"
    assert len(read_gmt(folder / "gmt/h.all.v7.0.symbols.gmt")) == 50
    slim = read_obo(folder / "go/goslim_generic.obo")
    assert len(slim) + len(slim.obsolete) == 149
    assert [
        len(read_gaf(folder / f"go/goa_human_head_{year}.gaf")) for year in (2021, 2017)
    ] == [10, 6]
