"""Runs a staged Dataflow template in this process: run_staged.py TEMPLATE [NAME=VALUE ...]

It prints the counters, where beam_ssj was imported from, and how many threads it took.
"""

import json
import sys
from pathlib import Path

from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment

template, *parameters = sys.argv[1:]
options = json.loads(Path(template).read_text())["environment"]["sdkPipelineOptions"]["options"]
graph = beam_runner_api_pb2.Pipeline.FromString(Path(options["pipelineUrl"]).read_bytes())
for environment in graph.components.environments.values():
    environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
RuntimeValueProvider.set_runtime_options(options | dict(each.split("=") for each in parameters))
result = FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))

# Imported last, since a worker loads only what the graph names.
from beam_ssj.native.threads import thread_count  # noqa: E402
from beam_ssj.runners import metrics  # noqa: E402

worker = {"module": metrics.__file__, "threads": thread_count()}
print(json.dumps(metrics.collect_metrics(result, ()) | worker))
