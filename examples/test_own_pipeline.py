"""A test of a pipeline of your own: `pytest examples/test_own_pipeline.py`."""

import apache_beam as beam
from apache_beam.testing.test_pipeline import TestPipeline
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import SimilarityJoin, SimilarPair, Tokenize


@beam.ptransform_fn
def SameProduct(titles):
    return titles | Tokenize(stopwords=["new", "sale"]) | SimilarityJoin(0.75)


def test_sales_words_do_not_hide_a_match():
    titles = [(1, "NEW: steel kettle, 2 l"), (2, "Steel kettle 2 l (sale)"), (3, "Glass teapot")]
    with TestPipeline() as pipeline:
        pairs = pipeline | beam.Create(titles) | SameProduct()
        assert_that(pairs, equal_to([SimilarPair("1", "2", 1.0, 4, 4, 4)]))
