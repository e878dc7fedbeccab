"""How far a stage of a local run has come. Beam's runner reports nothing until the run ends."""

import functools
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from apache_beam.metrics import monitoring_infos
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_fn_api_pb2

from beam_ssj.runners.internals.local.workers import Bundle
from beam_ssj.steps.counters import NAMESPACE


class Progress(NamedTuple):
    taken: int  # the stage's input elements that workers have begun
    total: int
    counters: Counter[str]


@dataclass
class RunningStage:
    number: int
    stage_count: int
    context: Any
    inputs: Mapping[str, Any]
    bundles: Sequence[Bundle]
    started: float = field(default_factory=time.monotonic)

    @property
    def name(self) -> str:
        """Names the pipeline's outermost transforms that have steps in the stage."""
        steps = [
            each.unique_name
            for each in self.context.stage.transforms
            if each.spec.urn == common_urns.primitives.PAR_DO.urn
        ]
        return ", ".join(dict.fromkeys(step.partition("/")[0] for step in steps))

    def progress(self) -> Progress:
        """Asks the stage's workers how many elements they have begun, and for their counters."""
        taken, counters = 0, Counter[str]()
        for bundle in list(self.bundles):
            for info in self._report(bundle):
                if info.urn == monitoring_infos.DATA_CHANNEL_READ_INDEX:
                    taken += max(0, monitoring_infos.extract_counter_value(info))
                elif info.urn == monitoring_infos.USER_COUNTER_URN:
                    namespace, name = monitoring_infos.parse_namespace_and_name(info)
                    if namespace == NAMESPACE:
                        counters[name] += monitoring_infos.extract_counter_value(info)
        return Progress(taken, self._element_count if taken else 0, counters)

    def _report(self, bundle: Bundle) -> Any:
        if bundle.answer and bundle.answer.is_done():
            return bundle.answer.get().process_bundle.monitoring_infos
        question = beam_fn_api_pb2.ProcessBundleProgressRequest(instruction_id=bundle.name)
        answer = bundle.push(beam_fn_api_pb2.InstructionRequest(process_bundle_progress=question))
        return answer.get(1).process_bundle_progress.monitoring_infos

    @functools.cached_property
    def _element_count(self) -> int:
        """Counts the input. Before a bundle has begun, that would fix the buffer's partitions."""
        return sum(
            1
            for step, buffer in self.inputs.items()
            for encoded in buffer
            for _ in self.context.get_input_coder_impl(step).decode_all(encoded)
        )
