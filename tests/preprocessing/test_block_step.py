"""What holds for every step that transforms one block."""

import numpy as np
import pandas as pd
import pytest

from sklearn_omics import join_blocks, preprocessing

GENES = [f"g{number}" for number in range(40)]
PLACES = pd.DataFrame({"chromosome": 1, "position": range(40)}, GENES)


@pytest.mark.parametrize("with_text", [False, True])
@pytest.mark.parametrize(
    "step",
    [
        preprocessing.LogCPM("median_ratio", block="expr"),
        preprocessing.FoldChangeDiscretizer(block="cna"),
        preprocessing.CopyNumberDiscretizer(center=True, block="cna"),
        preprocessing.WaveletDenoiser(positions=PLACES, block="cna"),
        preprocessing.CircularBinarySegmentation(PLACES, block="cna"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_float32_stays_and_the_input_is_left_alone(step, with_text):
    rng = np.random.default_rng(0)
    ids = list("abcdefghijkl")
    noise = pd.DataFrame(rng.standard_normal((12, 40), np.float32), ids, GENES)
    noise.iloc[2, 3] = np.nan
    blocks = {"expr": np.exp(noise + 5).round(), "cna": noise}
    if with_text:
        blocks["clin"] = pd.DataFrame({"age": 61.5, "stage": ["I", "II"] * 6}, ids)
    X = join_blocks(blocks)
    before = X.copy()

    result = step.fit_transform(X)
    assert (result.dtypes[:80] == np.float32).all()
    pd.testing.assert_frame_equal(result.isna(), X.isna(), check_column_type=False)
    pd.testing.assert_frame_equal(step.transform(X), result)
    pd.testing.assert_frame_equal(X, before)
