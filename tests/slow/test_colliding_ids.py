"""Ids whose 64-bit hashes are equal. The hash is cut to two bits, so that nearly all are."""

import apache_beam as beam
import pytest
import reference
from apache_beam.testing.util import assert_that, equal_to
from duplicate_oracle import Oracle, licensed_texts, shingled

from beam_ssj import Cluster, Deduplicate
from beam_ssj.dedup.boilerplate import LEAST_CLUSTERS
from beam_ssj.join import nodes
from beam_ssj.native.hashing import hash_strings

ROWS = sorted(licensed_texts(0, 130), key=lambda row: reference.id_key(row[0]))


@pytest.fixture(autouse=True, params=["first half", "second half"])
def short_hash(request, monkeypatch):
    def cut_short(ids, quick=False):
        hashes = hash_strings(ids, quick)
        return hashes & 3 if quick == (request.param == "second half") else hashes

    monkeypatch.setattr(nodes, "hash_strings", cut_short)


def test_dedup_and_cluster_give_what_they_would_without(pipeline):
    sets, others = shingled(ROWS), licensed_texts(50)
    plain, pairs = Oracle([]), reference.pairs(reference.random_sets(5, 90), threshold=0.6)
    oracle = Oracle(list(sets.values()), least_clusters=LEAST_CLUSTERS)
    with pipeline:
        rows, right = pipeline | beam.Create(ROWS), pipeline | "Right" >> beam.Create(others)
        as_they_are = {"count_boilerplate": True, "with_removed": True}
        cases = {
            "Default": (rows | "A" >> Deduplicate(with_removed=True), oracle.removed(sets)),
            "Chains": (
                rows | "B" >> Deduplicate(no_chains=False, **as_they_are),
                plain.removed(sets, chains=True),
            ),
            "Reference": (
                {"left": rows, "right": right} | "C" >> Deduplicate(**as_they_are),
                plain.removed_against(sets, shingled(others)),
            ),
        }
        found = {name: (result.removed, expected) for name, (result, expected) in cases.items()}
        members = pipeline | "Pairs" >> beam.Create([pair[:2] for pair in pairs]) | Cluster()
        found["Members"] = members, reference.clusters(pairs)
        for name, (result, expected) in found.items():
            assert len(expected) > 5
            firsts = result | f"Narrow{name}" >> beam.Map(lambda row: row[:2])
            assert_that(firsts, equal_to(list(expected.items())), name)
