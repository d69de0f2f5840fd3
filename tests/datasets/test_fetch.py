import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_allclose
from pooch import file_hash

from sklearn_omics import datasets
from sklearn_omics.datasets import _download
from sklearn_omics.io import aggregate_features, segments_to_genes


@pytest.fixture(scope="module")
def options(reference, tmp_path_factory):
    return {
        "data_home": tmp_path_factory.mktemp("cache"),
        "mirror": reference / "data/originals",
    }


def assert_same_block(ours, theirs, share=1.0, atol=5.1e-5):
    assert ours.index.tolist() == theirs.index.tolist()
    shared = theirs.columns.intersection(ours.columns)
    assert len(shared) >= share * theirs.shape[1]
    assert_allclose(ours[shared], theirs[shared], atol=atol)


def assert_same_records(ours, theirs):
    assert ours.index.tolist() == theirs.index.tolist()
    assert sorted(ours.columns) == sorted(theirs.columns)
    ours, theirs = (
        table.round(4).astype(object).where(table.notna(), None)
        for table in (ours, theirs)
    )
    assert ours.to_dict("list") == theirs.to_dict("list")


@pytest.mark.parametrize(
    "name", ["glioma", "breast_pollack", "breast_chemo", "breast_diablo"]
)
def test_cohorts_equal_their_published_tables(options, cohort, name):
    fetched = getattr(datasets, f"fetch_{name}")(**options)
    expected = cohort(name)
    for block in fetched.keys() - {"clinical", "positions"}:
        assert fetched[block].columns.tolist() == expected[block].columns.tolist()
        assert_same_block(fetched[block], expected[block])
    if name == "breast_pollack":
        place = ["chromosome", "position"]
        assert_same_records(fetched.positions[place], expected.cgh_features[place])
    else:
        assert_same_records(fetched.clinical, expected.clinical[list(fetched.clinical)])


@pytest.mark.parametrize("study", ["GSE51088", "GSE8842", "GSE19829"])
def test_ovarian_cohorts(options, cohort, study):
    fetched = datasets.fetch_ovary(study, **options)
    expected = cohort(f"prognosis/ovary_{study.lower()}")
    assert_same_records(fetched.clinical, expected.clinical)
    # The published table has later symbols, and three decimals.
    assert_same_block(fetched.expression, expected.expression, 0.9, atol=5.1e-4)


def test_bladder_cohort(options, cohort):
    fetched = datasets.fetch_bladder_tcga(**options)
    expected = cohort("prognosis/tcga_blca")
    assert_same_records(fetched.clinical, expected.clinical)
    for block in ("expression", "copy_number", "mutation"):
        assert fetched[block].shape == expected[block].shape
        assert_same_block(fetched[block], expected[block], 0.95, atol=5.1e-4)


@pytest.mark.parametrize("name", ["liver_tcga", "breast_tcga"])
def test_cohorts_with_segments(options, cohort, name):
    fetched = getattr(datasets, f"fetch_{name}")(**options)
    expected = cohort(name)
    assert_same_records(fetched.clinical, expected.clinical)
    assert_same_records(fetched.segments, expected.segments)
    assert_same_block(fetched.expression, expected.expression)
    # The published table placed renamed genes too, and some genes by another copy.
    difference = (fetched.copy_number - expected.copy_number).abs().max()
    assert (difference[expected.copy_number.columns] < 5.1e-5).mean() > 0.9
    assert (difference.dropna() < 5.1e-5).mean() > 0.995


def test_genes_agree_with_ncbi(options, reference):
    genes = datasets.fetch_genes("GRCh38", **options)
    assert genes.index.is_unique
    tp53 = genes.loc["TP53", ["ensembl", "entrez", "chromosome"]]
    assert tp53.tolist() == ["ENSG00000141510", "7157", "17"]
    assert genes.loc["Y_RNA", ["chromosome", "start"]].isna().all()
    ncbi = pd.read_csv(reference / "data/annotation/genes.tsv.gz", sep="\t", dtype=str)
    ncbi = ncbi[ncbi["gene_type"] == "protein-coding"].set_index("symbol")
    both = ncbi.join(genes.add_suffix("_ours"), how="inner").dropna(subset="start")
    assert len(both) > 18_500
    assert (both["entrez"] == both["entrez_ours"]).mean() > 0.99
    middle = (both["start"].astype(float) + both["end"].astype(float)) / 2
    assert middle.between(both["start_ours"], both["end_ours"]).mean() > 0.98


def test_the_gene_table_maps_ids_and_gives_positions(options):
    genes = datasets.fetch_genes("GRCh37", **options)
    haplotype = genes.loc["HLA-A", "other_ensembl"].split()[0]
    ids = ["ENSG00000141510.18", "ENSG00000136997", 2064, "?|1956", haplotype, "x"]
    with pytest.warns(UserWarning, match="Dropped 1 of 6 columns.*'x'"):
        X = aggregate_features(pd.DataFrame([np.arange(6)], columns=ids), genes)
    assert X.columns.tolist() == ["TP53", "MYC", "ERBB2", "EGFR", "HLA-A"]
    amplicon = {"sample": "p", "chromosome": 17, "start": 37.85e6, "end": 37.88e6}
    covered = segments_to_genes(pd.DataFrame([amplicon]).assign(segment_mean=2), genes)
    assert covered.columns.tolist() == ["PGAP3", "ERBB2"]


def test_genes_are_parsed_once(options, monkeypatch):
    first = datasets.fetch_genes("GRCh37", **options)
    monkeypatch.delattr(rdata, "read_rda")
    assert datasets.fetch_genes("GRCh37", **options).equals(first)


def test_the_environment_names_the_mirror(options, tmp_path, monkeypatch):
    monkeypatch.setenv("SKLEARN_OMICS_MIRROR", str(options["mirror"]))
    hallmarks = datasets.fetch_hallmarks(data_home=tmp_path)
    assert len(hallmarks) == 50
    assert "CDK1" in hallmarks["HALLMARK_G2M_CHECKPOINT"]


def publish(folder, monkeypatch):
    """Write a small Breast.rda, and make its checksum the expected one."""
    folder.mkdir(exist_ok=True)
    table = {"status": [1.0], "time": [2.0], "treat": [0.5], "probe": [0.1]}
    file = folder / "Breast.rda"
    rdata.write_rda(file, {"Breast": pd.DataFrame(table)})
    source = _download._SOURCES[file.name]._replace(sha256=file_hash(file))
    monkeypatch.setitem(_download._SOURCES, file.name, source)
    return file


def test_checksum_cache_and_a_missing_file(tmp_path, monkeypatch):
    options = {"data_home": tmp_path / "cache", "mirror": tmp_path / "site"}
    with pytest.raises(OSError, match=r"offline, save that file as .*Breast\.rda"):
        datasets.fetch_breast_chemo(**options)
    file = publish(tmp_path / "site", monkeypatch)
    whole = file.read_bytes()
    file.write_bytes(whole[:-1])
    with pytest.raises(ValueError, match="SHA256"):
        datasets.fetch_breast_chemo(**options)
    file.write_bytes(whole)
    assert datasets.fetch_breast_chemo(**options).clinical.iloc[0].tolist() == [1, 1, 2]
    file.unlink()
    assert datasets.fetch_breast_chemo(**options).expression.shape == (1, 1)


def test_a_download_is_tried_three_times(tmp_path, monkeypatch):
    publish(tmp_path / "site", monkeypatch)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    requests = []

    class Busy(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if len(requests) < 6:
                self.send_error(503)
            else:
                super().do_GET()

    handler = partial(Busy, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = {
            "data_home": tmp_path / "cache",
            "mirror": f"http://127.0.0.1:{server.server_port}",
        }
        try:
            with pytest.raises(OSError, match="Could not fetch http"):
                datasets.fetch_breast_chemo(**options)
            assert len(requests) == 3
            assert datasets.fetch_breast_chemo(**options).expression.shape == (1, 1)
        finally:
            server.shutdown()
