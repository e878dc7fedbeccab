"""A runner may compute a collection anew for each step that takes it, in other batches."""

import apache_beam as beam
import reference
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import Deduplicate
from beam_ssj.io.read import corpus
from beam_ssj.join.transforms import probes
from beam_ssj.steps.documents import DocumentBatch
from beam_ssj.steps.lookup import DocumentLookup
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.transform import with_side_outputs
from beam_ssj.text.tokens import Tokens

SETS = reference.random_sets(5, 90)
CLUSTERS = reference.clusters(reference.pairs(SETS, threshold=0.6))
ROWS = [(key, " ".join(row)) for key, row in SETS]


def dealt_tokens(tokens, ways):
    rows = tokens.rows()[::-1]
    return [Tokens.from_rows(rows[first::ways]) for first in range(min(ways, len(rows)))]


def each_output_from_its_own_reading(source, label, step, **outputs):
    readings = [
        source | f"{label}Reading{ways}" >> map_batches(dealt_tokens, ways) for ways in (3, 7)
    ]
    return [
        with_side_outputs(reading, f"{label}{number}", step, **outputs)[number]
        for number, reading in enumerate(readings)
    ]


def lookup_from_their_own_reading(batches, are_from_files):
    def in_fives(batch):
        return [DocumentBatch(batch.table[at : at + 5]) for at in range(0, len(batch), 5)][::-1]

    return DocumentLookup(batches | "InFives" >> map_batches(in_fives), are_from_files)


def test_requests_find_what_waits_in_other_batches(pipeline, monkeypatch):
    monkeypatch.setattr(probes, "with_side_outputs", each_output_from_its_own_reading)
    monkeypatch.setattr(corpus, "DocumentLookup", lookup_from_their_own_reading)
    with pipeline:
        plain = {"ngram": 1, "no_chains": False, "count_boilerplate": True}
        kept = (
            pipeline | beam.Create(ROWS) | Deduplicate(0.6, method="lsh", recall=0.99999, **plain)
        )
        assert_that(kept, equal_to([row for row in ROWS if CLUSTERS.get(row[0], row[0]) == row[0]]))
