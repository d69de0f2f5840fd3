"""The readers."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cmapPy.pandasGEXpress import parse_gct

from benchmarks.harness import Row, duration, peak_bytes, race, seconds, timed
from sklearn_omics.datasets import load_cohort
from sklearn_omics.io import read_counts, read_maf, read_matrix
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


def matrices():
    with tempfile.TemporaryDirectory() as folder:
        table = matrix(20_000)
        plain = Path(folder, "a.tsv")
        other = Path(folder, "b.gct")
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


def write_maf(path, n_samples=3000, n_calls=1000):
    """Write calls with the sixteen columns that every MAF starts with."""
    rng = np.random.default_rng(1000)
    classes = ["Missense_Mutation", "Silent", "Nonsense_Mutation", "Intron"]
    pool = [
        f"GENE{gene}\t{gene}\tBI\tGRCh38\tchr{gene % 22 + 1}\t{start}\t{start}\t+\t"
        f"{classes[kind]}\tSNP\tC\tC\tT\tnovel\t\t"
        for gene, start, kind in rng.integers([20_000, 10**8, 4], size=(200_000, 3))
    ]
    headings = (
        "Hugo_Symbol Entrez_Gene_Id Center NCBI_Build Chromosome Start_Position "
        "End_Position Strand Variant_Classification Variant_Type Reference_Allele "
        "Tumor_Seq_Allele1 Tumor_Seq_Allele2 dbSNP_RS dbSNP_Val_Status "
        "Tumor_Sample_Barcode\n"
    )
    with path.open("w") as file:
        file.write(headings.replace(" ", "\t"))
        for sample in range(n_samples):
            barcode = f"TCGA-AA-{sample:04}-01A-11D-A000-09\n"
            calls = rng.integers(len(pool), size=n_calls).tolist()
            file.write(barcode.join([pool[call] for call in calls]) + barcode)


def against_bare_calls(what, ours, bare):
    X, elapsed = timed(ours)
    ratio = elapsed / timed(bare)[1]
    yield Row(f"{what}: time over bare read_csv", ratio, "<= 1.5", duration(elapsed))
    size = X.to_numpy().nbytes
    yield Row(
        f"{what}: peak memory over the result's",
        peak_bytes(ours) / size,
        "<= 2",
        f"the result has {size / 1e6:.0f} MB",
    )


def downloads():
    with tempfile.TemporaryDirectory() as folder:
        maf = Path(folder, "calls.maf")
        write_maf(maf)
        yield from against_bare_calls(
            "A MAF of 3,000,000 rows",
            lambda: read_maf(maf),
            lambda: pd.read_csv(maf, sep="\t"),
        )
    with tempfile.TemporaryDirectory() as folder:
        counts = np.random.default_rng(1000).lognormal(3, 3, 60_000).astype(int)
        genes = [f"ENSG{gene:011}.5" for gene in range(len(counts))]
        text = pd.Series(counts, genes).to_csv(sep="\t", header=False)
        files = [Path(folder, f"s{sample}.htseq.counts") for sample in range(500)]
        for file in files:
            file.write_text(text)

        def bare():
            # The tables are kept, as ours is: fresh memory is a third of the cost.
            return [pd.read_csv(file, sep="\t", header=None) for file in files]

        yield from against_bare_calls(
            "500 files of 60,000 counts", lambda: read_counts(folder), bare
        )


def speed():
    yield from matrices()
    yield from downloads()


def quality():
    error = liver_error(
        Path(os.environ["SKLEARN_OMICS_REFERENCE"]), load_cohort("liver_tcga")
    )
    yield Row(
        "Gene-level copy number of liver_tcga: largest difference",
        error,
        "<= 5.0001e-5",
    )
