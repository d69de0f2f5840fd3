import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_omics.io import FileFormatError, read_segments, segments_to_genes
from tests.io.test_matrix import write

SEG = """ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean
007\t1\t1\t100\t5\t0.5
007\tX\t5\t9\t2\t-1
"""


def test_other_headings_and_spellings_give_the_same_table(tmp_path):
    gdc = "Chromosome;Sample;Start;End;Num_Probes;Segment_Mean\n"
    gdc += "chr1;007;1;100;5;0,5\nchrx;007;5;9;2;-1\n"
    expected = read_segments(write(tmp_path, SEG))
    assert expected.iloc[1].tolist() == ["007", "X", 5, 9, 2, -1]
    pd.testing.assert_frame_equal(read_segments(write(tmp_path, gdc)), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5", "gain", "line 2.*'gain'"),
        ("\t9", "\t4", "line 3.*ends before"),
        ("\t100", "\t", "line 2.*number of bases"),
        ("loc.start\tloc.end", "loc.end\tx", "line 1.*the start"),
    ],
)
def test_faults_name_their_line(tmp_path, old, new, message):
    with pytest.raises(FileFormatError, match=message):
        read_segments(write(tmp_path, SEG.replace(old, new)))


@given(seed=st.integers(0, 999))
def test_genes_get_the_mean_over_their_covered_bases(seed):
    rng = np.random.default_rng(seed)
    bounds = np.sort(rng.choice(100, 12, replace=False))
    segments = pd.DataFrame(
        {
            "start": bounds[:-1] + 1,
            "end": bounds[1:],
            "segment_mean": rng.normal(size=11),
        }
    )
    segments = segments.sample(8, random_state=seed).assign(sample="p", chromosome=2)
    bases = pd.Series(np.nan, range(101))
    for row in segments.itertuples():
        bases.loc[row.start : row.end] = row.segment_mean
    genes = pd.DataFrame(
        np.sort(rng.integers(100, size=(20, 2))), columns=["start", "end"]
    )
    expected = pd.Series(
        [bases.loc[start:end].mean() for start, end in genes.to_numpy()]
    ).dropna()
    assert_allclose(
        segments_to_genes(segments, genes.assign(chromosome="chr2")).loc["p"], expected
    )


def liver_error(reference, data):
    ours = segments_to_genes(
        read_segments(reference / "data/liver_tcga/segments.tsv.gz"),
        data.expression_features,
    )
    assert ours.columns.tolist() == data.copy_number.columns.tolist()
    return np.abs(
        ours.loc[data.copy_number.index].fillna(99) - data.copy_number.fillna(99)
    ).max(axis=None)


def test_published_segments(reference, cohort):
    assert liver_error(reference, cohort("liver_tcga")) <= 5.0001e-5
    segments = read_segments(reference / "data/formats/seg/lihc_tcga.data_cna_hg19.seg")
    assert (len(segments), segments["sample"].nunique()) == (1778, 10)
    with pytest.raises(ValueError, match="inside another"):
        segments_to_genes(
            pd.concat([segments] * 2), cohort("liver_tcga").expression_features
        )


def test_chromosome_23_is_x_in_humans_alone():
    genes = pd.DataFrame({"chromosome": ["X", "Y"], "position": 5}, ["AR", "SRY"])
    segments = pd.DataFrame({"chromosome": [23, 24], "segment_mean": [0.5, -1]})
    segments = segments.assign(sample="p", start=1, end=9)
    assert segments_to_genes(segments, genes).loc["p"].tolist() == [0.5, -1]
    dog = segments.assign(chromosome=[23, 38])
    with pytest.raises(ValueError, match="No chromosome is shared"):
        segments_to_genes(dog, genes)


CNVKIT = "chromosome\tstart\tend\tgene\tlog2\tprobes\nchr1\t1\t100\tA,B\t0.5\t5\n"


@pytest.mark.parametrize(
    "text",
    [
        SEG.partition("\n")[2],
        "tumour\tkrom\tfrom\tto\tn\tlevel\n" + SEG.partition("\n")[2],
        "ID,chr,start,end,num.mark,seg.median.logR,cn\n007,1,1,100,5,0.5,3\n",
        "#track name=x\n" + SEG.replace("\t100\t", "\t1e2\t"),
        CNVKIT,
        "@HD\tVN:1.6\nCONTIG\tSTART\tEND\tNUM_POINTS_COPY_RATIO\tMEAN_LOG2_COPY_RATIO\n"
        "chr1\t1\t100\t5\t0.5\n",
    ],
)
def test_other_publishers(tmp_path, text):
    segments = read_segments(write(tmp_path, text, "007.call.cns"))
    assert segments.iloc[0].tolist() == ["007", "1", 1, 100, 5, 0.5]


def test_index_and_column_settle_what_the_headings_leave_open(tmp_path):
    text = "Sample,Chromosome,Start,End,Major,Minor,case\nu1,1,1.5,9.5,2,1,A\n"
    with pytest.raises(FileFormatError, match="column="):
        read_segments(write(tmp_path, text))
    segments = read_segments(write(tmp_path, text), index="case", column="Major")
    assert segments.iloc[0].dropna().tolist() == ["A", "1", 1.5, 9.5, 2]


def test_published_segments_without_a_header_or_a_sample(reference):
    folder = reference / "data/formats/seg"
    gistic = read_segments(folder / "gistic_segmentationfile.txt")
    assert len(gistic) == 300
    first = ["secondary_GBM_6", "1", 328296, 79786669, 2632, -0.5836395]
    assert gistic.iloc[0].tolist() == first
    cnvkit = read_segments(folder / "tr95t.cns")
    assert set(cnvkit["sample"]) == {"tr95t"}
    assert_allclose(cnvkit["segment_mean"], pd.read_table(folder / "tr95t.cns")["log2"])


def test_several_samples_are_not_taken_for_one(tmp_path):
    path = tmp_path / "cohort.seg"
    path.write_text("chrom,start,end,biopsy,log2\n1,1,90,a,0.1\n1,5,99,b,0.2\n")
    with pytest.raises(FileFormatError, match=r"several samples.*index="):
        read_segments(path)
    assert read_segments(path, index="biopsy")["sample"].tolist() == ["a", "b"]
