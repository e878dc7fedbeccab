import apache_beam as beam

from beam_ssj import pipeline_options
from beam_ssj.runners.launch import run_pipeline
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.warnings import warn


def test_warnings_from_steps_and_threads_come_once_and_in_order():
    pipeline = beam.Pipeline(options=pipeline_options())
    names = pipeline | beam.Create([*"lkjihgfedcbaa"])
    _ = names | map_batches(lambda name: [warn("left out", name)], threads=True)
    _ = names | beam.Map(lambda _: warn("a \x1b[2J name"))
    assert run_pipeline(pipeline, ())["remarks"] == [
        "a \\x1b[2J name",
        "left out: a, b, c, d, e, f, g, h, i, j and 2 more",
    ]
