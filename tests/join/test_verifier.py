import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from rapidfuzz.distance import Levenshtein

from beam_ssj import Deduplicate, InputError, SimilarityJoin, Tokenize

NAMES = [(1, "katherine"), (2, "catherine"), (3, "inerehtak"), (4, "kathryn")]


def few_edits(left, right):
    return Levenshtein.normalized_similarity(left, right, score_cutoff=0.8) or None


def test_a_verifier_scores_the_candidates_and_drops_some(pipeline):
    """3 has the letters of 1, so it is a candidate."""
    with pipeline:
        sets = pipeline | beam.Create(NAMES) | Tokenize("chars")
        pairs = sets | SimilarityJoin(0.5, verifier=few_edits)
        scored = pairs | beam.Map(lambda pair: (*pair[:2], round(pair.similarity, 3)))
        assert_that(scored, equal_to([("1", "2", 0.889)]))


def test_what_would_ignore_a_verifier_is_refused(pipeline):
    with pytest.raises(InputError, match="verifier"):
        SimilarityJoin(0.5, top_k=1, verifier=few_edits)
    with pytest.raises(InputError, match="verifier"):
        pipeline | beam.Create(NAMES) | Deduplicate(join=SimilarityJoin(0.5, verifier=few_edits))
