"""Groups the pages of a crawl that say nearly the same: [WET_OR_WARC [OUTPUT]]"""

import sys

import apache_beam as beam

from beam_ssj import Cluster, ReadDocuments, SimilarityJoin, Tokenize, WriteTable


def main(crawl: str = "examples/pages.wet", output: str = "-") -> None:
    with beam.Pipeline() as pipeline:
        sets = pipeline | ReadDocuments(crawl) | Tokenize(ngram=3)
        sets | Cluster(SimilarityJoin(0.7)) | WriteTable(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
