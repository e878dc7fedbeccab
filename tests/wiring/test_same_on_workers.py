import unicodedata

import apache_beam as beam
import pytest

from beam_ssj import SimilarityJoin, Tokenize, pipeline_options
from beam_ssj.errors import input_error_message


def test_a_worker_with_other_unicode_tables_ends_the_job(monkeypatch):
    options, ours = pipeline_options(), unicodedata.unidata_version
    pipeline = beam.Pipeline(options=options)
    pipeline | beam.Create([("1", "a"), ("2", "a")]) | Tokenize() | SimilarityJoin()
    graph = pipeline.to_runner_api(
        default_environment=beam.transforms.environments.EmbeddedPythonEnvironment()
    )
    monkeypatch.setattr(unicodedata, "unidata_version", "99.0.0")
    with pytest.raises(Exception, match="Unicode") as raised:
        pipeline.runner.run_via_runner_api(graph, options)
    assert input_error_message(raised.value) == (
        f"a worker has Unicode 99.0.0, and the launcher {ours}: "
        "give both the same version of Python"
    )
