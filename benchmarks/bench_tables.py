"""The main job on a wide float32 table with covariates, against its arithmetic."""

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

from benchmarks.harness import Row, duration, peak_bytes, seconds
from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import CoxRegression

N_SAMPLES = 500
WIDTHS = {"expr": 20_000, "meth": 400_000}


def wide_cohort():
    rng = np.random.default_rng(0)
    ids = [f"patient{number}" for number in range(N_SAMPLES)]
    blocks = {
        name: pd.DataFrame(rng.random((N_SAMPLES, width), dtype=np.float32), ids)
        for name, width in WIDTHS.items()
    }
    clinical = {
        "age": rng.normal(60, 9, N_SAMPLES),
        "stage": rng.choice(["I", "II", "III"], N_SAMPLES),
    }
    y = Surv.from_arrays(rng.random(N_SAMPLES) < 0.6, rng.exponential(500, N_SAMPLES))
    return blocks, pd.DataFrame(clinical, ids), y


def speed():
    blocks, clinical, y = wide_cohort()
    arrays = [block.to_numpy() for block in blocks.values()]
    gram = seconds(lambda: [array @ array.T for array in arrays], warm_up=False)
    X = join_blocks(blocks | {"clin": clinical})
    model = make_pipeline(
        CohortAligner(), WithCovariates(MultipleFactorAnalysis(5)), CoxRegression()
    )
    ours = seconds(lambda: model.fit(X, y))
    what = "Aligner, MFA with covariates and Cox, 500 x 420,000 in float32"
    detail = f"ours {duration(ours)}; float32 Gram {duration(gram)}"
    yield Row(f"{what}: over one Gram product", ours / gram, "<= 5", detail)
    extra = peak_bytes(lambda: model.fit(X, y)) / sum(array.nbytes for array in arrays)
    yield Row(f"{what}: extra memory over the input", extra, "<= 2.5")
