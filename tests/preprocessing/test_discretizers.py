import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_omics.preprocessing import CopyNumberDiscretizer, FoldChangeDiscretizer


def test_fold_changes_are_against_training_medians_or_controls():
    train = pd.DataFrame({"expr:a": [1.1, 2.1, 9, np.nan], "clin:sex": list("fmfm")})
    new = train.assign(**{"expr:a": [1.1, 3.0, 3.1, np.nan]})
    states = FoldChangeDiscretizer(block="expr").fit(train).transform(new)
    assert_array_equal(states["expr:a"], [-1, 0, 1, np.nan])
    assert states["clin:sex"].tolist() == list("fmfm")
    controls = FoldChangeDiscretizer(
        4, reference=pd.DataFrame({"a": [0, 1, 5]}), block="expr"
    )
    assert_array_equal(controls.fit(train).transform(new)["expr:a"], [0, 1, 1, np.nan])


def test_copy_number_takes_more_cuts():
    states = CopyNumberDiscretizer([-1, -0.2, 0.2, 1]).fit_transform(
        [[-3, -0.2, 0.19, 0.5, 1, np.nan]]
    )
    assert_array_equal(states, [[-2, -1, 0, 1, 2, np.nan]])


@pytest.mark.parametrize(
    ("step", "level", "message"),
    [
        (FoldChangeDiscretizer(), 500, "log2 scale"),
        (FoldChangeDiscretizer(reference=None), 8, "reference='median'"),
        (FoldChangeDiscretizer(reference=pd.Series({"x0": 1.0})), 0, "lacks 'x1'"),
        (CopyNumberDiscretizer(), 2, "no log ratios"),
        (CopyNumberDiscretizer(-0.2), 0, "positive number"),
    ],
)
def test_data_on_the_wrong_scale_are_refused(step, level, message):
    with pytest.raises(ValueError, match=message):
        step.fit(level + np.random.default_rng(0).random((30, 40)))
