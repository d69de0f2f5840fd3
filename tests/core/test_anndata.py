import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_omics import join_blocks

anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
EXPRESSION = pd.DataFrame(np.arange(6.0).reshape(3, 2), list("abc"), ["TP53", "MYC"])
COPY_NUMBER = -EXPRESSION[::-1]


def test_the_modalities_of_a_mudata_are_matched_by_id():
    frames = {"expr": EXPRESSION, "cna": COPY_NUMBER}
    data = mudata.MuData({name: anndata.AnnData(one) for name, one in frames.items()})
    pd.testing.assert_frame_equal(join_blocks(data), join_blocks(frames))
    with pytest.raises(TypeError, match=r"join_blocks\(mdata\)"):
        join_blocks({"expr": data})


def test_a_sparse_file_on_disk_is_read(tmp_path):
    data = anndata.AnnData(EXPRESSION)
    data.X = sparse.csr_matrix(data.X)
    data.write_h5ad(tmp_path / "expr.h5ad")
    joined = join_blocks(
        {"expr": anndata.read_h5ad(tmp_path / "expr.h5ad", backed="r")}
    )
    pd.testing.assert_frame_equal(joined, join_blocks({"expr": EXPRESSION}))


def test_default_row_names_are_no_ids():
    blocks = {
        "a": anndata.AnnData(np.ones((3, 2))),
        "b": anndata.AnnData(np.ones((4, 2))),
    }
    with pytest.raises(ValueError, match="no sample ids"):
        join_blocks(blocks)
