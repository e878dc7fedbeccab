"""A runner may compute a collection anew for each step that takes it, in other batches."""

import apache_beam as beam
import reference
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import Deduplicate
from beam_ssj.dedup.transforms import corpus
from beam_ssj.join.transforms import company
from beam_ssj.text.tokens import Tokens
from beam_ssj.wiring.documents import DocumentBatch
from beam_ssj.wiring.packed import with_side_outputs
from beam_ssj.wiring.shelves import Shelves
from beam_ssj.wiring.shuffle import flat_map

SETS = reference.random_sets(5, 90)
CLUSTERS = reference.clusters(reference.pairs(SETS, threshold=0.6))
ROWS = [(key, " ".join(row)) for key, row in SETS]


def dealt_tokens(tokens, ways):
    rows = tokens.rows()[::-1]
    return [Tokens.from_rows(rows[first::ways]) for first in range(min(ways, len(rows)))]


def each_output_from_its_own_reading(source, label, step, **outputs):
    readings = [source | f"{label}Reading{ways}" >> flat_map(dealt_tokens, ways) for ways in (3, 7)]
    return [
        with_side_outputs(reading, f"{label}{number}", step, **outputs)[number]
        for number, reading in enumerate(readings)
    ]


def shelves_from_their_own_reading(batches, have_origins):
    def in_fives(batch):
        return [DocumentBatch(batch.table[at : at + 5]) for at in range(0, len(batch), 5)][::-1]

    return Shelves(batches | "InFives" >> flat_map(in_fives), have_origins)


def test_requests_find_what_waits_in_other_batches(pipeline, monkeypatch):
    monkeypatch.setattr(company, "with_side_outputs", each_output_from_its_own_reading)
    monkeypatch.setattr(corpus, "Shelves", shelves_from_their_own_reading)
    with pipeline:
        plain = {"ngram": 1, "no_chains": False, "count_boilerplate": True}
        kept = (
            pipeline | beam.Create(ROWS) | Deduplicate(0.6, method="lsh", recall=0.99999, **plain)
        )
        assert_that(kept, equal_to([row for row in ROWS if CLUSTERS.get(row[0], row[0]) == row[0]]))
