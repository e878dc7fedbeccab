"""One process's instance of a stage's steps, which runs the tasks that the process is given.

Beam's own worker keeps each stage's steps and side inputs to the end of the run, and waits up to a
fifth of a second after each bundle. Neither has a setting.
"""

import gc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.worker import bundle_processor, data_plane, statesampler
from apache_beam.runners.worker.sdk_worker import GlobalCachingStateHandler
from apache_beam.runners.worker.statecache import StateCache

from beam_ssj.runners.internals.checks import require_uses

require_uses(bundle_processor.BundleProcessor.__init__, "create_execution_tree", "state_sampler")
require_uses(bundle_processor.BundleProcessor.process_bundle, "input_elements", "output_stream")

Inputs = Sequence[tuple[str, bytes]]  # encoded elements, each with the step that reads them

_SAMPLING_MILLISECONDS = 4


class Outputs(NamedTuple):
    chunks: dict[str, list[bytes]]  # of encoded elements, by the step that wrote them
    deferred: list[bytes]  # what a splittable step has left for later


class Report(NamedTuple):
    taken: int  # how many elements of the running task are done
    metrics: list[bytes]  # of all tasks so far, serialized


class _Processor(bundle_processor.BundleProcessor):
    def create_execution_tree(self, descriptor: Any) -> Any:
        # A bundle ends only when this thread next wakes.
        self.state_sampler = statesampler.StateSampler(
            descriptor.id, self.counter_factory, _SAMPLING_MILLISECONDS
        )
        # Beam's helpers here form a cycle that holds the steps, and so their last elements. It is
        # collected while it is young, since a full collection takes a fifth of a second.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().create_execution_tree(descriptor)
        finally:
            gc.collect(0)
            if was_enabled:
                gc.enable()


class _Channel:
    """Hands one task's input to the steps, and collects their output."""

    inputs: Inputs = ()
    chunks: dict[str, list[bytes]]

    def input_elements(self, *_: Any) -> Iterator[Any]:
        for step, encoded in self.inputs:
            yield beam_fn_api_pb2.Elements.Data(transform_id=step, data=encoded)

    def output_stream(self, _bundle: str, step: str) -> Any:
        def add(chunk: bytes) -> None:
            self.chunks[step] += [chunk] if chunk else []

        return data_plane.SizeBasedBufferingClosableOutputStream(add, add)


class Steps:
    """`state` answers for side inputs. They are not cached, since that would load them whole."""

    def __init__(self, descriptor: Any, state: Any) -> None:
        self._descriptor, self._state, self._channel = descriptor, state, _Channel()
        self._processor: _Processor | None = None
        self._earlier_metrics: list[bytes] = []

    def run(self, inputs: Inputs) -> Outputs:
        """Runs one bundle. The metrics go on counting, since collecting them is slow."""
        processor = self._processor = self._processor or self._made()
        self._channel.inputs, self._channel.chunks = inputs, defaultdict(list)
        deferred, must_finalize = processor.process_bundle(self._descriptor.id)
        processor.state_sampler.reset()
        for reader in self._readers(processor):
            reader.reset()
        if must_finalize:
            processor.finalize_bundle()
            self._earlier_metrics = self.report().metrics
            processor.reset()
        return Outputs(dict(self._channel.chunks), [each.SerializeToString() for each in deferred])

    def report(self) -> Report:
        if not (processor := self._processor):
            return Report(0, [])
        taken = sum(max(0, reader.index) for reader in self._readers(processor))
        metrics = [
            info.SerializeToString()
            for name, operation in processor.ops.items()
            for info in operation.user_monitoring_infos(name).values()
        ]
        return Report(taken, self._earlier_metrics + metrics)

    def close(self) -> None:
        if processor := self._processor:
            self._processor = None
            processor.reset()  # This drops the side inputs.
            processor.shutdown()

    def _made(self) -> _Processor:
        descriptor = beam_fn_api_pb2.ProcessBundleDescriptor()
        descriptor.CopyFrom(self._descriptor)  # The processor changes it.
        state = GlobalCachingStateHandler(StateCache(0), self._state)
        channels = data_plane.InMemoryDataChannelFactory(self._channel)
        return _Processor(frozenset(), descriptor, state, channels)

    @staticmethod
    def _readers(processor: _Processor) -> list[Any]:
        reader = bundle_processor.DataInputOperation
        return [each for each in processor.ops.values() if isinstance(each, reader)]
