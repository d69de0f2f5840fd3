"""Studies with batch effects, and R's answers for them.

``python -m tests.preprocessing.combat`` writes the answers, and needs R with sva. The
saved ones are those of sva 3.46.0.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ANSWERS = Path(__file__).with_name("combat.npz")


def simulate(sizes=(30, 20, 12), n_genes=200, seed=0):
    """Return genes with batch effects, the same without, and the clinical columns.

    The batches differ in age and in stage, which both affect the genes.
    """
    rng = np.random.default_rng(seed)
    batch = np.repeat(np.arange(len(sizes)), sizes)
    shape = len(batch), n_genes
    age = (rng.normal(55, 8, len(batch)) + 6 * batch).round()
    stage = (np.arange(len(batch)) % 3 + (batch == 1) * (age > 58)).clip(max=2)
    expected = rng.uniform(5, 11, n_genes) + np.outer(
        age - 60, rng.normal(0, 0.04, n_genes)
    )
    expected += rng.normal(0, 0.5, (3, n_genes))[stage]
    noise = rng.normal(size=shape) * rng.uniform(0.4, 1.2, n_genes)
    shifts = rng.normal(size=(len(sizes), n_genes)) + rng.normal(size=(len(sizes), 1))
    scales = rng.lognormal(0, 0.3, (len(sizes), n_genes))
    ids = [f"patient{number}" for number in range(len(batch))]
    genes = [f"gene{number}" for number in range(n_genes)]
    clinical = {
        "batch": [f"run{number}" for number in batch],
        "age": age,
        "stage": np.array(["I", "II", "III"])[stage],
    }
    return (
        pd.DataFrame(expected + shifts[batch] + scales[batch] * noise, ids, genes),
        pd.DataFrame(expected + noise, ids, genes),
        pd.DataFrame(clinical, ids),
    )


def variants(genes):
    """Name each table, and the covariates with which it is corrected."""
    gapped = genes.mask(np.random.default_rng(0).random(genes.shape) < 0.05)
    constant = genes.copy()
    constant.iloc[-4:, 3] = 0.0
    return {
        "plain": (genes, []),
        "covariates": (genes, ["age", "stage"]),
        "gaps": (gapped, []),
        "gaps and covariates": (gapped, ["age", "stage"]),
        "a gene constant in a batch": (constant, ["age"]),
    }


def run_sva(genes, clinical, covariates):
    """Correct the genes with ``sva::ComBat``."""
    script = f"""
        genes <- t(as.matrix(read.csv("genes.csv")))
        clinical <- read.csv("clinical.csv")
        design <- model.matrix(~ {" + ".join(["1", *covariates])}, clinical)
        writeBin(c(sva::ComBat(genes, clinical$batch, design)), "corrected")
    """
    with tempfile.TemporaryDirectory() as folder:
        genes.to_csv(Path(folder, "genes.csv"), index=False)
        clinical.to_csv(Path(folder, "clinical.csv"), index=False)
        Path(folder, "script.R").write_text(script)
        subprocess.run(
            ["Rscript", "script.R"], cwd=folder, check=True, capture_output=True
        )
        return np.fromfile(Path(folder, "corrected")).reshape(genes.shape)


if __name__ == "__main__":
    genes, _, clinical = simulate((12, 8, 4), 30)
    answers = {
        name: run_sva(table, clinical, covariates).astype(np.float32)
        for name, (table, covariates) in variants(genes).items()
    }
    np.savez_compressed(ANSWERS, **answers)
