"""A graph is made here, and then run by a worker whose reference data has changed."""

import unicodedata

import apache_beam as beam
import pytest
from apache_beam.transforms.environments import EmbeddedPythonEnvironment

from beam_ssj import Edge, LinkGraph, NumberedGraph, Tokenize, WatAnchors, pipeline_options
from beam_ssj.errors import input_error_message
from beam_ssj.web import domains

EDGES = [Edge("http://a.com/", "http://b.org/", 1)]


def refusal(rows, transform, change):
    pipeline = beam.Pipeline(options=pipeline_options())
    pipeline | beam.Create(rows) | transform
    graph = pipeline.to_runner_api(default_environment=EmbeddedPythonEnvironment())
    change()
    try:
        pipeline.runner.run_via_runner_api(graph, pipeline.options)
    except Exception as error:
        return input_error_message(error) or repr(error)
    return None


def test_a_worker_with_other_unicode_tables_ends_the_job(monkeypatch):
    ours = unicodedata.unidata_version
    message = refusal(
        [("1", "a")], Tokenize(), lambda: monkeypatch.setattr(unicodedata, "unidata_version", "99")
    )
    assert message.startswith(f"a worker has Unicode 99, and the launcher {ours}: give both")


@pytest.mark.parametrize(
    ("rows", "transform", "uses_the_list"),
    [
        (["examples/crawl.wat.gz"], WatAnchors(), True),
        (EDGES, LinkGraph("domain"), True),
        (EDGES, NumberedGraph("domain"), True),
        (EDGES, LinkGraph("host"), False),
    ],
)
def test_another_suffix_list_ends_a_job_that_uses_it(
    checkout, monkeypatch, rows, transform, uses_the_list
):
    (checkout / "list.dat").write_text("com\n")
    message = refusal(rows, transform, lambda: monkeypatch.setattr(domains, "PSLFILE", "list.dat"))
    if uses_the_list:
        assert message.startswith("a worker has the Public Suffix List")
    else:
        assert message is None
