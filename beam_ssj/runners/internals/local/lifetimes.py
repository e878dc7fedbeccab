"""Which stages read each collection of the store, and so when it can be freed.

Only the runner's own plan of stages tells that.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from apache_beam.portability import common_urns
from apache_beam.runners.portability.fn_api_runner.translations import create_buffer_id
from apache_beam.runners.worker.bundle_processor import DATA_INPUT_URN, DATA_OUTPUT_URN

from beam_ssj.runners.internals.local.coder import collections_of
from beam_ssj.runners.store import Store

_SPLITTABLE = common_urns.sdf_components.PROCESS_SIZED_ELEMENTS_AND_RESTRICTIONS.urn


class Lifetimes:
    """Adds the collections to the store. With `replays`, a stage may read its input twice."""

    def __init__(self, store: Store, components: Any, stages: Sequence[Any], replays: bool) -> None:
        self._store = store
        main_readers, side_readers = defaultdict(list), defaultdict(list)
        buffers: dict[int, list[bytes]] = defaultdict(list)
        # The runner comes back to these, and never says that it was for the last time.
        self._recurring = {stage.name for stage in stages if _can_recur(stage)}
        for stage in stages:
            for collection in stage.side_inputs():
                side_readers[create_buffer_id(collection)].append(stage.name)
            for transform in stage.transforms:
                if transform.spec.urn == DATA_INPUT_URN:
                    main_readers[transform.spec.payload].append(stage.name)
                elif transform.spec.urn == DATA_OUTPUT_URN:
                    (written,) = transform.inputs.values()
                    for number in collections_of(
                        components, components.pcollections[written].coder_id
                    ):
                        buffers[number].append(transform.spec.payload)
        self._readers: dict[int, set[str]] = {}
        self._side_readers = {
            number: {stage for name in names for stage in side_readers[name]}
            for number, names in buffers.items()
        }
        for number, names in buffers.items():
            self._readers[number] = {
                stage for name in names for stage in main_readers[name] + side_readers[name]
            }
            once = all(len(main_readers[name]) == 1 and not side_readers[name] for name in names)
            store.add_collection(
                number, once and not replays and not self._readers[number] & self._recurring
            )

    def recurs(self, name: str) -> bool:
        return name in self._recurring

    def input_bytes(self, name: str) -> tuple[int, int]:
        """Gives the stored size of a stage's main input, and of its side inputs."""
        sizes = [0, 0]
        for number, readers in self._readers.items():
            if name in readers:
                sizes[name in self._side_readers[number]] += self._store.size_of(number)
        return sizes[0], sizes[1]

    def stage_has_run(self, name: str) -> list[int]:
        """Gives the collections that only this stage still needed."""
        done = [number for number, readers in self._readers.items() if readers == {name}]
        for readers in self._readers.values():
            readers.discard(name)
        return done


def _can_recur(stage: Any) -> bool:
    return stage.is_stateful() or any(each.spec.urn == _SPLITTABLE for each in stage.transforms)
