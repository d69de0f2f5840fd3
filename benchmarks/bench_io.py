"""The readers."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cmapPy.pandasGEXpress import parse_gct

from benchmarks.harness import Row, duration, peak_bytes, race, seconds
from sklearn_omics.datasets import load_cohort
from sklearn_omics.io import read_matrix
from tests.io.test_segments import liver_error


def matrix(n_features, n_samples=500):
    values = np.random.default_rng(1000).normal(8, 2, (n_features, n_samples)).round(4)
    return (
        pd.DataFrame(values).add_prefix("s").add_prefix("g", axis=0).rename_axis("gene")
    )


def against_pandas(what, path, **options):
    ours = seconds(lambda: read_matrix(path, **options))
    bare = seconds(lambda: pd.read_csv(path, sep="\t", index_col=0))
    return Row(
        f"{what}: time over a bare read_csv", ours / bare, "<= 1.2", duration(ours)
    )


def speed():
    with tempfile.TemporaryDirectory() as folder:
        table, plain, other = (
            matrix(20_000),
            Path(folder, "a.tsv"),
            Path(folder, "b.gct"),
        )
        table.to_csv(plain, sep="\t")
        yield against_pandas("500 x 20,000, samples in columns", plain)
        table.T.to_csv(other, sep="\t")
        yield against_pandas("500 x 20,000, samples in rows", other, samples="rows")

        header, _, body = plain.read_text().partition("\n")
        other.write_text(f"#1.3\n20000\t500\t0\t0\n{header}\n{body}")
        peers = {"cmapPy": seconds(lambda: parse_gct.parse(str(other)))}
        yield race("GCT, 500 x 20,000", seconds(lambda: read_matrix(other)), peers)

        with other.open("w") as file:
            file.write(header + "\n")
            for copy in range(10):
                file.write(body.replace("g", f"g{copy}_"))
        for name, measure in {"time": seconds, "memory": peak_bytes}.items():
            small, large = (
                measure(lambda path=path: read_matrix(path)) for path in (plain, other)
            )
            yield Row(
                f"Ten times the features: times the {name}", large / small, "<= 12"
            )


def quality():
    error = liver_error(
        Path(os.environ["SKLEARN_OMICS_REFERENCE"]), load_cohort("liver_tcga")
    )
    yield Row(
        "Gene-level copy number of liver_tcga: largest difference",
        error,
        "<= 5.0001e-5",
    )
