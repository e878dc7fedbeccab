"""Which stages read each shelf of the store, and so when it can be freed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from apache_beam.portability import common_urns
from apache_beam.runners.portability.fn_api_runner.translations import create_buffer_id
from apache_beam.runners.worker.bundle_processor import DATA_INPUT_URN, DATA_OUTPUT_URN

from beam_ssj.runners.local.coder import shelves_of
from beam_ssj.runners.local.store import Store

_SPLITTABLE = common_urns.sdf_components.PROCESS_SIZED_ELEMENTS_AND_RESTRICTIONS.urn


class Lifetimes:
    """Sets up the shelves. With `replays`, any stage may read its input more than once."""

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
                    for shelf in shelves_of(components, components.pcollections[written].coder_id):
                        buffers[shelf].append(transform.spec.payload)
        self._readers: dict[int, set[str]] = {}
        self._side_inputs = {
            shelf for shelf, names in buffers.items() if any(side_readers[name] for name in names)
        }
        for shelf, names in buffers.items():
            self._readers[shelf] = {
                stage for name in names for stage in main_readers[name] + side_readers[name]
            }
            once = all(len(main_readers[name]) == 1 and not side_readers[name] for name in names)
            store.add_shelf(
                shelf, once and not replays and not self._readers[shelf] & self._recurring
            )

    def recurs(self, name: str) -> bool:
        return name in self._recurring

    def stage_has_run(self, name: str) -> int:
        """Free what only this stage still needed, and give the size of its side inputs."""
        done = [shelf for shelf, readers in self._readers.items() if readers == {name}]
        for readers in self._readers.values():
            readers.discard(name)
        sizes = {shelf: self._store.free(shelf) for shelf in done}
        return sum(size for shelf, size in sizes.items() if shelf in self._side_inputs)


def _can_recur(stage: Any) -> bool:
    return stage.is_stateful() or any(each.spec.urn == _SPLITTABLE for each in stage.transforms)
