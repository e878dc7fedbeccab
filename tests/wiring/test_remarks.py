import apache_beam as beam

from beam_ssj import pipeline_options
from beam_ssj.runners.launch import run_pipeline
from beam_ssj.wiring.remarks import Remark, remark
from beam_ssj.wiring.threaded import in_threads


def test_remarks_from_steps_and_threads_come_once_and_in_order():
    pipeline = beam.Pipeline(options=pipeline_options())
    names = pipeline | beam.Create([*"lkjihgfedcbaa"])
    _ = names | in_threads(lambda name: [Remark("left out", name)])
    _ = names | beam.Map(lambda _: remark("a \x1b[2J name"))
    assert run_pipeline(pipeline, ())["remarks"] == [
        "a \\x1b[2J name",
        "left out: a, b, c, d, e, f, g, h, i, j and 2 more",
    ]
