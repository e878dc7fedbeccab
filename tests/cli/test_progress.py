import time
from collections import Counter
from types import SimpleNamespace

import apache_beam as beam
import pytest

from beam_ssj import pipeline_options
from beam_ssj.runners.internals.local.running_stage import Progress
from beam_ssj.runners.progress import _described
from beam_ssj.steps.counters import count

RUNNER, SEEN = [], []


@pytest.mark.parametrize(
    ("report", "middle"),
    [
        (Progress(1, 4, Counter(documents=2000)), ["25% done", "5 min 0 s left", "20 documents/s"]),
        (Progress(50, 5000, Counter(pairs=0)), ["1% done", "2 h 45 min left", "0.5 batches/s"]),
        (Progress(0, 0, Counter()), []),
    ],
)
def test_what_a_line_says_after_a_hundred_seconds(report, middle):
    stage = SimpleNamespace(
        number=2,
        stage_count=9,
        name="Read",
        started=time.monotonic() - 100,
        progress=lambda: report,
    )
    assert _described(stage) == ["stage 2 of 9", *middle, "Read"]


class Ask(beam.DoFn):
    def process(self, _element):
        count("documents", 10)
        SEEN.append(RUNNER[0].running.progress())


def test_a_running_stage_knows_how_far_it_is():
    with beam.Pipeline(options=pipeline_options()) as pipeline:
        RUNNER.append(pipeline.runner)
        pipeline | beam.Create([1, 2, 3]) | beam.ParDo(Ask())
    assert [(each.taken, each.counters["documents"]) for each in SEEN] == [
        (0, 10),
        (1, 20),
        (2, 30),
    ]
    assert SEEN[-1].total == 3
