"""Finds paragraphs that were pasted from one wiki page into another: [HISTORY [OUTPUT]]"""

import sys
from collections.abc import Iterator

import apache_beam as beam

from beam_ssj import Document, Revision, RevisionDiff, SimilarityJoin, Tokenize, WriteTable


def new_paragraphs(previous: Revision | None, current: Revision) -> Iterator[Document]:
    """Runs where the dump is read, so only what was added travels. Ids sort by time."""
    before = set(previous.text.splitlines() if previous else ())
    for number, paragraph in enumerate((current.text or "").splitlines()):
        if paragraph not in before and len(paragraph.split()) >= 10:
            place = f"{current.revision_id}.{number}"
            yield Document(f"{current.timestamp}|{current.title}|{place}", paragraph)


def main(history: str = "examples/history.xml", output: str = "-") -> None:
    with beam.Pipeline() as pipeline:
        added = pipeline | beam.Create([history]) | RevisionDiff(extract=new_paragraphs)
        pairs = added | Tokenize(ngram=3) | SimilarityJoin(0.8, measure="containment")
        across = beam.Filter(lambda pair: pair.left.split("|")[1] != pair.right.split("|")[1])
        pairs | across | WriteTable(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
