"""Finds sites that the web calls by similar words: [WAT [OUTPUT]]"""

import sys

import apache_beam as beam

from beam_ssj import SimilarityJoin, Tokenize, WatAnchors, WriteTable


def main(crawl: str = "examples/sites.wat", output: str = "-") -> None:
    with beam.Pipeline() as pipeline:
        links = pipeline | beam.Create([crawl]) | WatAnchors()
        anchors = links | beam.Map(lambda link: (link.target_host, link.anchor)) | beam.Distinct()
        texts = anchors | beam.GroupByKey() | beam.MapTuple(lambda to, by: (to, " ".join(by)))
        texts | Tokenize() | SimilarityJoin(0.5, measure="cosine") | WriteTable(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
