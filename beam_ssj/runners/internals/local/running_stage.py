"""Runs one stage of a local run, here or on workers, and knows how far it has come.

It takes the place of Beam's manager of bundles for every stage that has no state.
"""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from apache_beam.coders.coder_impl import create_InputStream
from apache_beam.metrics import monitoring_infos
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_fn_api_pb2, metrics_pb2

from beam_ssj.runners.internals.local.steps import Inputs, Outputs, Steps
from beam_ssj.runners.internals.local.workers import Workers
from beam_ssj.runners.sharing import Sharing, task_ranges
from beam_ssj.runners.task_log import TaskTimes
from beam_ssj.steps.counters import NAMESPACE


class Progress(NamedTuple):
    taken: int  # the stage's input elements that are done
    total: int
    counters: Counter[str]


def _parsed(metrics: Iterable[bytes]) -> Iterator[Any]:
    return map(metrics_pb2.MonitoringInfo.FromString, metrics)


def counters_in(metrics: Iterable[Any], namespace: str) -> Counter[str]:
    counters = Counter[str]()
    for info in metrics:
        if info.urn == monitoring_infos.USER_COUNTER_URN:
            own_namespace, name = monitoring_infos.parse_namespace_and_name(info)
            if own_namespace == namespace:
                counters[name] += monitoring_infos.extract_counter_value(info)
    return counters


@dataclass
class RunningStage:
    number: int
    stage_count: int
    context: Any
    workers: Workers
    share: Callable[[int], Sharing] | None  # by the number of elements; None keeps the stage here
    started: float = field(default_factory=time.monotonic)
    times: list[TaskTimes] = field(default_factory=list)
    _chunks: Inputs = ()
    _own_steps: Steps | None = None

    @property
    def steps(self) -> list[str]:
        transforms, kind = self.context.stage.transforms, common_urns.primitives.PAR_DO.urn
        return [each.unique_name for each in transforms if each.spec.urn == kind]

    @property
    def name(self) -> str:
        """Names the pipeline's outermost transforms that have steps in the stage."""
        return ", ".join(dict.fromkeys(step.partition("/")[0] for step in self.steps))

    def process_bundle(
        self, inputs: Mapping[str, Any], buffers: Any, *_timers: Any, dry_run: bool = False
    ) -> tuple[Any, list[Any]]:
        """Does what Beam's method of this name does."""
        self._chunks = [(step, chunk) for step, buffer in inputs.items() for chunk in buffer]
        metrics: list[bytes] = []
        deferred: list[Any] = []
        for outputs in self._outputs(buffers, metrics):
            deferred += map(beam_fn_api_pb2.DelayedBundleApplication.FromString, outputs.deferred)
            for step, chunks in outputs.chunks.items():
                for chunk in () if dry_run else chunks:
                    self.context.get_buffer(buffers[step], step).append(chunk)
        response = beam_fn_api_pb2.ProcessBundleResponse(
            monitoring_infos=monitoring_infos.consolidate(_parsed(metrics)), residual_roots=deferred
        )
        return beam_fn_api_pb2.InstructionResponse(process_bundle=response), []

    def progress(self) -> Progress:
        own = self._own_steps
        reports = [own.report()] if own else list(self.workers.reports.values())
        taken = sum(each.taken for each in reports) + sum(t.elements or 0 for t in self.times)
        counters = counters_in(
            _parsed(info for each in reports for info in each.metrics), NAMESPACE
        )
        return Progress(taken, self._element_count if taken else 0, counters)

    def _outputs(self, writers: Iterable[str], metrics: list[bytes]) -> Iterable[Outputs]:
        transforms = self.context.stage.transforms
        ports = {each.spec.payload for each in transforms}
        if len(transforms) == 2 and len(ports) == 1:
            # It only moves a Flatten's elements to a shuffle, so their values need not be copied.
            return [Outputs({step: [chunk for _, chunk in self._chunks] for step in writers}, [])]
        sharing = self.share and self.share(self._element_count)
        if sharing and sharing.workers > 1:
            return self._shared(sharing, metrics)
        return self._here(metrics)

    def _here(self, metrics: list[bytes]) -> Iterator[Outputs]:
        state = self.context.execution_context.state_servicer
        start, processor = time.monotonic(), time.process_time()
        steps = self._own_steps = Steps(self.context.process_bundle_descriptor, state)
        try:
            outputs = steps.run(self._chunks)
            metrics += steps.report().metrics
        finally:
            steps.close()
        elapsed, processor = time.monotonic() - start, time.process_time() - processor
        self.times.append(TaskTimes(None, None, 0, elapsed, processor))
        yield outputs

    def _shared(self, sharing: Sharing, metrics: list[bytes]) -> Iterator[Outputs]:
        elements = self._elements()
        ranges = task_ranges(self._element_count, sharing.workers)
        tasks = ([next(elements) for _ in each] for each in ranges)
        yield from self.workers.run_tasks(self.context.stage.name, sharing, tasks, self.times)
        metrics += self.workers.end_stage()

    def _elements(self) -> Iterator[tuple[str, bytes]]:
        for step, chunk in self._chunks:
            coder, stream, start = (
                self.context.get_input_coder_impl(step),
                create_InputStream(chunk),
                0,
            )
            while stream.size():
                coder.decode_from_stream(stream, True)
                stop = len(chunk) - stream.size()
                yield step, chunk[start:stop]
                start = stop

    @functools.cached_property
    def _element_count(self) -> int:
        return sum(1 for _ in self._elements())
