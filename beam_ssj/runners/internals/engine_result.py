"""Why a job on Flink or Spark failed. Beam's result raises only the last line of what it knows."""

import grpc
from apache_beam.runners.portability.portable_runner import PipelineResult

from beam_ssj.runners.internals.checks import require_uses

require_uses(PipelineResult.__init__, "_runtime_exception", "_messages")


def has_lost_job_server(result: PipelineResult) -> bool:
    return isinstance(result._runtime_exception, grpc.RpcError)


def java_stack_traces(result: PipelineResult) -> str:
    return "".join(each.message_response.message_text for each in result._messages)
