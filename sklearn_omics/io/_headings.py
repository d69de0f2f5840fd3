"""What the headings of a table say: usual names, and publishers' layouts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

_PUNCTUATION = re.compile(r"[\W_]")


def plain_name(name: str) -> str:
    """Reduce a column's name to its letters and digits, in lower case."""
    return (name if name.isalnum() else _PUNCTUATION.sub("", name)).lower()


# All of these match headings as `plain_name` spells them.
FEATURE_HEADING = re.compile(
    r"(hugo|hgnc|entrez|ensembl|gene|probe|transcript|feature|locus|mirna)(gene|set)?"
    r"(s|ids?|symbols?|names?)?|symbol|idref|compositeelementref|entitystableid"
)
PATIENT_HEADING = re.compile(r"(bcr)?(patient|case|subject)s?(ids?|barcode|uuid)?")
SAMPLE_HEADING = re.compile(rf"{PATIENT_HEADING.pattern}|sample(s|ids?|names?)?|id")
ID_HEADING = re.compile(rf"{FEATURE_HEADING.pattern}|{SAMPLE_HEADING.pattern}|ids|name")
# What describes a feature, and so is no sample.
ANNOTATION_HEADING = re.compile(
    rf"{FEATURE_HEADING.pattern}|id|name|url|confidencestatement|refseq(ids?)?"
    r"|remarks?|notes?|comments?"
    r"|(external|official|approved)(gene)?(name|symbol)|gene(title|synonyms?)"
    r"|(gene|transcript)?(description|(bio)?type|band|strand)|cytoband"
    r"|(gene)?(chr|chrom|chromosome|seqnames?)(name)?|genomiccoordinate|mapinfo"
    r"|(gene|tx|chrom|chr|transcript)?(start|end|stop|pos|position)(pos|position)?(bp)?"
    r"|(gene|exon|exonic|tx|transcript|cds|feature)?(eff|effective)?"
    r"(length|len|width|size)(bp|kb)?|(gene|percent)?gc(content|percent)?"
    r"|total|sum|mean|average|basemean|aveexpr|log2?(fc|foldchange)|lfcse|logcpm"
    r"|(adj)?[pq]val(ue)?|padj|fdr"
)
# Of those, the ones that could also name a sample, such as a positive control.
DOUBTFUL_HEADING = re.compile(r"pos|gc|size|total|sum|mean|average")
# Unlike the others, this is searched for in a heading as it is written.
ID_COLUMN = re.compile(r"(?i:(^|[\W_]|sample|patient)(id|barcode)$)|(?i:^_?patient$)")

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# The rows in which HTSeq and STAR count the reads that belong to no gene.
COUNTER = re.compile(
    r"X?_*(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)",
    re.IGNORECASE,
)
_ACCESSION = re.compile(
    r"(TCGA|TARGET|GTEX)[-._]\w+[-._]|(GSM|[SED]RR)\d+$", re.IGNORECASE
)
_FILE_ENDINGS = re.compile(
    r"([._-](gz|bz2|xz|zip|txt|tsv|csv|tab|xlsx?|out|seg|cns|call|counts?|htseq|genes"
    r"|results|sf|rna_seq|augmented_star_gene_counts)|[._-]?ReadsPerGene)+$",
    re.IGNORECASE,
)


class Publisher(NamedTuple):
    """A layout that is known by some of its headings."""

    kind: str
    headings: str  # that it always has, with spaces between them
    ids: str | None = None  # the heading of the samples' ids
    column: str | None = None  # the heading of the values


MAF = "a MAF"
COUNTS = "one sample's counts"
LONG = "a long table"
GDC_CLINICAL = "the GDC's clinical table"
FIREHOSE = "a Firehose table"

_PUBLISHERS = (
    Publisher(MAF, "hugosymbol variantclassification"),
    Publisher(COUNTS, "strandedfirst", column="unstranded"),  # STAR
    Publisher(COUNTS, "effectivelength", column="numreads"),  # salmon
    Publisher(COUNTS, "effectivelength", column="expectedcount"),  # RSEM
    Publisher(COUNTS, "scaledestimate", column="rawcount"),  # TCGA's RSEM
    Publisher(COUNTS, "efflength", column="estcounts"),  # kallisto
    Publisher(COUNTS, "mirnaid", column="readcount"),  # the GDC's miRNA
    Publisher(LONG, "hugosymbol", "sampleid", "value"),  # cBioPortal's copy number
    Publisher(LONG, "entrezgeneid", "sampleid", "value"),
    Publisher(GDC_CLINICAL, "caseid vitalstatus", "casesubmitterid"),  # 2021
    Publisher(GDC_CLINICAL, "caseid vitalstatus", "submitterid"),  # 2018
    Publisher(GDC_CLINICAL, "demographicvitalstatus", "casessubmitterid"),  # 2025
    Publisher(FIREHOSE, "hybridizationref"),
)
_UNKNOWN = Publisher("a table", "")


def find_publisher(names: Iterable[str]) -> Publisher:
    """Return the first known layout whose headings a header has."""
    present = set(map(plain_name, names))
    for publisher in _PUBLISHERS:
        needed = {*publisher.headings.split(), publisher.ids, publisher.column}
        if needed - {None} <= present:
            return publisher
    return _UNKNOWN


def are_row_numbers(heading: str, cells: Iterable[str], place: int = 0) -> bool:
    """Recognise what R and pandas write; after a sort the numbers are in any order."""
    name = plain_name(heading)
    # A second round names that column. Further right, the name could be a variable's.
    is_unnamed = name in ("", "unnamed0") or (place == 0 and name in ("x", "index"))
    return is_unnamed and all(map(str.isdecimal, cells))


def is_accession(name: str) -> bool:
    """Say whether a name is one that TCGA, TARGET, GTEx, GEO or the SRA gives."""
    return bool(_ACCESSION.match(name))


def are_accessions(names: Sequence[str]) -> bool:
    """Say whether most of the first hundred names are accessions of samples."""
    first = names[:100]
    return 2 * sum(map(is_accession, first)) > len(first)


def sample_of_file(file: Path) -> str:
    """Name a sample after its file, or its folder where every file has one name."""
    name = _FILE_ENDINGS.sub("", file.name)
    is_generic = name in ("", "quant", "abundance")
    return file.resolve().parent.name if is_generic else name
