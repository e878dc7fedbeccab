"""Mapping a plain function over packed batches, with side inputs and on all cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter

from beam_ssj.native.batching import Batcher
from beam_ssj.native.threads import Backlog
from beam_ssj.steps.counters import deferred_counts
from beam_ssj.steps.packed import Keyed, Packed
from beam_ssj.steps.transform import PackedStep, at_bundle_end


class SideInput:
    """An argument of a step. The function gets `reduce(elements)` in its place.

    That is worked out once, and not for each element. It may read several collections as one.
    """

    def __init__(
        self,
        collections: beam.PCollection | Sequence[beam.PCollection],
        reduce: Callable[[Iterable[Any]], Any] = list,
    ) -> None:
        is_one = isinstance(collections, beam.PCollection)
        self.collections: list[beam.PCollection] = [collections] if is_one else list(collections)
        self.reduce = reduce

    @property
    def collection(self) -> beam.PCollection:
        return only(self.collections)


def only(elements: Iterable[Any]) -> Any:
    (element,) = elements
    return element


def map_batches(
    function: Callable[..., Iterable[Any]],
    *arguments: Any,
    keyed: bool = False,
    threads: bool = False,
    coalesce: Callable[..., float] | None = None,
    read: Callable[[Any], Any] | None = None,
) -> beam.ParDo:
    """Gives what `function(batch, *arguments)` yields for each packed batch.

    Args:
        keyed: it yields (integer key, packed value), for a shuffle.
        threads: run it on several batches at once, each of whose outputs are then held whole. This
            and `coalesce` are for the global window only.
        coalesce: give it lists of batches instead. This takes the same arguments as the function,
            and says how much of such a list one batch fills, from 0 to 1.
        read: makes the batch of each element first, on the bundle's own thread.
    """
    slots = [_slot_of(each) for each in arguments]
    step = beam.ParDo(_MapFn(function, slots, threads, coalesce, read), *_for_beam(arguments))
    return step.with_output_types(Keyed if keyed else Packed)


def run_once(
    pipeline: beam.Pipeline,
    label: str,
    function: Callable[..., Iterable[Any]],
    *arguments: Any,
    keyed: bool = False,
) -> beam.PCollection:
    """Gives what `function(*arguments)` yields, on one worker."""
    call = map_batches(lambda _, *given: function(*given), *arguments, keyed=keyed)
    return pipeline | f"Before{label}" >> beam.Impulse() | label >> call


class _Slot(NamedTuple):
    """Says how many of Beam's arguments make one of the function's, and how."""

    width: int
    reduce: Callable[[Iterable[Any]], Any] | None


def _slot_of(argument: Any) -> _Slot:
    is_side_input = isinstance(argument, SideInput)
    return _Slot(len(argument.collections), argument.reduce) if is_side_input else _Slot(1, None)


def _for_beam(arguments: Sequence[Any]) -> Iterator[Any]:
    for each in arguments:
        yield from map(AsIter, each.collections) if isinstance(each, SideInput) else [each]


class _Concatenation:
    """Unlike `itertools.chain`, it can be read more than once."""

    def __init__(self, parts: list[Iterable[Any]]) -> None:
        self._parts = parts

    def __iter__(self) -> Iterator[Any]:
        return (element for part in self._parts for element in part)


class _MapFn(PackedStep):
    def __init__(
        self,
        function: Callable[..., Iterable[Any]],
        slots: list[_Slot],
        threads: bool,
        coalesce: Callable[..., float] | None,
        read: Callable[[Any], Any] | None,
    ) -> None:
        self._function, self._slots = function, slots
        self._threads, self._coalesce, self._read = threads, coalesce, read
        self._reduced: dict[int, Any] = {}

    def start_bundle(self) -> None:
        self._batcher = Batcher[Any](1)
        self._backlog: Backlog[tuple[list[Any], list[Callable[[], None]]]] = Backlog()

    def default_label(self) -> str:
        return getattr(self._function, "__name__", "MapBatches")

    def process(self, element: Any, *given: Any) -> Any:
        batch = self._read(element) if self._read else element
        self._arguments = self._arguments_from(given)
        if self._coalesce:
            batch = self._batcher.add(batch, self._coalesce(batch, *self._arguments))
            return self._outputs(batch) if batch else None
        return self._outputs(batch)

    def finish_bundle(self) -> Any:
        if rest := self._batcher.flush():
            yield from map(at_bundle_end, self._outputs(rest))
        yield from map(at_bundle_end, _handed_on(self._backlog.drain()))

    def teardown(self) -> None:
        # Beam's steps refer to each other, so these would last until a full garbage collection.
        self._reduced, self._arguments = {}, []

    def _arguments_from(self, given: Sequence[Any]) -> list[Any]:
        arguments, rest = [], iter(given)
        for number, (width, reduce) in enumerate(self._slots):
            own = [next(rest) for _ in range(width)]
            if reduce and number not in self._reduced:
                self._reduced[number] = reduce(_Concatenation(own))
            arguments.append(self._reduced[number] if reduce else own[0])
        return arguments

    def _outputs(self, batch: Any) -> Iterable[Any]:
        if not self._threads:
            return self._function(batch, *self._arguments)
        return _handed_on(self._backlog.submit(self._work, batch, self._arguments))

    def _work(self, batch: Any, arguments: list[Any]) -> tuple[list[Any], list[Callable[[], None]]]:
        with deferred_counts() as counts:
            return list(self._function(batch, *arguments)), counts


def _handed_on(results: Iterable[tuple[list[Any], list[Callable[[], None]]]]) -> Iterator[Any]:
    for outputs, counts in results:
        for record in counts:
            record()
        yield from outputs
