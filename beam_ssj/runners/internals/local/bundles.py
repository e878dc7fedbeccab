"""A stage's parallel bundles, with their outputs in an order that does not depend on timing.

Beam appends each bundle's output as it arrives, so the parts of an output folder would differ from
run to run. After one bundle has failed, it also waits for all the others.
"""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from apache_beam.metrics import monitoring_infos
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner import fn_runner

from beam_ssj.runners.internals.checks import require_uses

require_uses(fn_runner.BundleManager.process_bundle, "get_buffer")


class _BundleView:
    """One bundle's view of its stage, which holds the outputs back."""

    def __init__(self, stage: Any) -> None:
        self._stage = stage
        self.inputs: dict[str, Any] = {}
        self.outputs: dict[tuple[Any, ...], list[bytes]] = defaultdict(list)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stage, name)

    def get_buffer(self, *name: Any) -> list[bytes]:
        return self.outputs[name]


class OrderedBundles(fn_runner.ParallelBundleManager):
    """Runs a stage that has no state, and so no timers, as one bundle on each worker."""

    def process_bundle(self, inputs: Any, outputs: Any, *rest: Any, **options: Any) -> Any:
        stage = self.bundle_context_manager
        views = [_BundleView(stage) for _ in range(stage.num_workers)]
        for name, buffer in inputs.items():
            for view, part in zip(views, buffer.partition(len(views)), strict=False):
                view.inputs[name] = part

        def run(view: _BundleView) -> Any:
            manager = fn_runner.BundleManager(view, None, self._cache_token_generator)
            return manager.process_bundle(view.inputs, outputs, *rest, **options)

        pool = ThreadPoolExecutor(len(views))
        try:
            answers = list(pool.map(run, views))
        finally:
            pool.shutdown(wait=False)  # after a failure, the others end with their workers
        for view in views:
            for name, chunks in view.outputs.items():
                for chunk in chunks:
                    stage.get_buffer(*name).append(chunk)
        bundles = [response.process_bundle for response, _ in answers]
        infos = [info for bundle in bundles for info in bundle.monitoring_infos]
        merged = beam_fn_api_pb2.ProcessBundleResponse(
            monitoring_infos=monitoring_infos.consolidate(infos),
            residual_roots=[root for bundle in bundles for root in bundle.residual_roots],
        )
        splits = [split for _, each in answers for split in each]
        return beam_fn_api_pb2.InstructionResponse(process_bundle=merged), splits
