"""Damaged files end in a result or in one of our errors."""

import numpy as np
import pytest

from sklearn_omics import io
from tests.annotation.test_gene_sets import OBO, annotation
from tests.io import (
    test_clinical,
    test_counts,
    test_matrix,
    test_mutations,
    test_segments,
)

GCT = "#1.3\n2\t2\t1\t1\nid\tname\ta\tb\nage\tna\t50\t60\nX\tx\t1\t2\nY\ty\t3\t4\n"
GEO = '!Sample_characteristics_ch1\t"age: 5"\t"x"\t""\n' + test_matrix.SAVED["geo"]
SEEDS = [
    (io.read_matrix, test_matrix.CLEAN),
    (io.read_matrix, test_matrix.SAVED["decimal commas"]),
    *(
        (reader, text)
        for reader in (io.read_matrix, io.read_clinical)
        for text in (GCT, GEO)
    ),
    (io.read_clinical, test_clinical.CLEAN),
    (io.read_segments, test_segments.SEG),
    (io.read_gmt, "a\tna\tX\tY\nb\tna\tZ\n"),
    (io.read_maf, test_mutations.MAF),
    (io.read_maf, test_mutations.MAF.replace("\t", ";")),
    (io.read_counts, test_counts.HTSEQ),
    (io.read_counts, test_counts.GDC),
    (io.read_matrix, test_matrix.LONG),
    (io.read_matrix, test_matrix.FIREHOSE),
    (io.read_clinical, test_clinical.GDC),
    (io.read_segments, test_segments.CNVKIT),
    (io.read_obo, OBO),
    (io.read_gaf, annotation("A", "GO:1") * 2),
]
DEBRIS = [
    *(bytes([byte]) for byte in b'\0\t\n\r\x1f\x1c ",;#!:.-e9\xff'),
    b"1e999",
    b"True",
    "²٣".encode(),
]


N_TRIALS = 100


def damage(data, rng):
    for _ in range(rng.integers(1, 5)):
        start = rng.integers(len(data) + 1)
        stop = start + rng.choice(
            [0, 1, 5, 30, len(data)], p=[0.4, 0.3, 0.15, 0.1, 0.05]
        )
        patch = [b"", DEBRIS[rng.integers(len(DEBRIS))], data[start:stop] * 2][
            rng.integers(3)
        ]
        data = data[:start] + patch + data[stop:]
    return data


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", range(len(SEEDS)))
def test_damage_gives_a_table_or_our_error(tmp_path, case):
    reader, text = SEEDS[case]
    rng = np.random.default_rng(case)
    n_refused = 0
    for trial in range(N_TRIALS):
        file = tmp_path / f"file{trial}"  # Overwriting one would wait for the disk.
        file.write_bytes(damage(text.encode(), rng))
        try:
            reader(file)
        except io.FileFormatError:
            n_refused += 1
    assert 0 < n_refused < N_TRIALS
