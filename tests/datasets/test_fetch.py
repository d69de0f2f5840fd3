import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
import rdata
from numpy.testing import assert_allclose
from pooch import file_hash

from sklearn_omics import datasets
from sklearn_omics.datasets import _fetch


@pytest.fixture
def serve(monkeypatch):
    """Serve a folder on this machine; return the server and its address."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    servers = []

    def start(folder):
        server = ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("name", ["glioma", "breast_pollack", "breast_chemo"])
def test_cohorts_equal_their_published_tables(reference, cohort, serve, tmp_path, name):
    fetched = getattr(datasets, f"fetch_{name}")(
        data_home=tmp_path, mirror=serve(reference / "data/originals")
    )
    expected = cohort(name)
    for block in {"cgh", "expression"} & set(fetched):
        assert fetched[block].index.tolist() == expected[block].index.tolist()
        assert fetched[block].columns.tolist() == expected[block].columns.tolist()
        assert_allclose(fetched[block], expected[block], atol=5.1e-5)
    ours, theirs = (
        (fetched.clinical, expected.clinical)
        if "clinical" in fetched
        else (fetched.positions.iloc[:, :2], expected.cgh_features)
    )
    assert ours.round(4).to_dict("list") == theirs[ours.columns].to_dict("list")


def test_checksum_cache_and_a_missing_file(serve, tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    options = {"data_home": tmp_path / "cache", "mirror": serve(site), "verbose": False}
    with pytest.raises(OSError, match=r"offline, save that file as .*Breast\.rda"):
        datasets.fetch_breast_chemo(**options)
    table = pd.DataFrame(
        {"status": [1.0], "time": [2.0], "treat": [0.5], "probe": [0.1]}
    )
    rdata.write_rda(file := site / "Breast.rda", {"Breast": table})
    with pytest.raises(ValueError, match="SHA256"):
        datasets.fetch_breast_chemo(**options)
    monkeypatch.setattr(
        _fetch, "_CHEMO", _fetch._CHEMO._replace(sha256=file_hash(file))
    )
    assert datasets.fetch_breast_chemo(**options).clinical.iloc[0].tolist() == [1, 1, 2]
    file.unlink()
    assert datasets.fetch_breast_chemo(**options).expression.shape == (1, 1)
