"""The steps of `Deduplicate(within=...)`. docs/developers/streams.md draws them."""

import datetime
import math
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any, TypeAlias

import apache_beam as beam
from apache_beam.options.pipeline_options import DebugOptions
from apache_beam.pvalue import TaggedOutput
from apache_beam.transforms.trigger import AfterWatermark, DefaultTrigger
from apache_beam.transforms.window import FixedWindows, GlobalWindows
from apache_beam.utils.timestamp import Duration, Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from beam_ssj.dedup.boilerplate import Boilerplate
from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.stream.decision import Decision
from beam_ssj.dedup.stream.events import Event, Matcher, TimedText, events_of
from beam_ssj.dedup.stream.release import (
    Decided,
    OnTime,
    Release,
    Released,
    Removal,
    WaitingRow,
    release_partition,
)
from beam_ssj.dedup.stream.search import Partitioning, Search
from beam_ssj.dedup.stream.stage import TICK
from beam_ssj.dedup.transforms.stateful import (
    END_OF_TIME,
    MESSAGES,
    Message,
    message,
    run_stage,
)
from beam_ssj.dedup.transforms.watermarks import by_tick, watermark_of
from beam_ssj.errors import InputError
from beam_ssj.fields.groups import Groups
from beam_ssj.join.transforms.comparison import Comparison
from beam_ssj.native.batching import Batcher
from beam_ssj.rows import Document, RemovedDocument
from beam_ssj.steps.counters import count
from beam_ssj.steps.own_rows import adapted
from beam_ssj.steps.payloads import row_coder
from beam_ssj.steps.transform import Outputs, PackedStep, with_side_outputs
from beam_ssj.text.transforms import BATCH_BYTES

Seconds: TypeAlias = float | datetime.timedelta | Duration

_BYTES_PER_ROW = 256


def micros_of(within: Seconds) -> int:
    if isinstance(within, Duration):
        within = within.micros / 1e6
    seconds = within.total_seconds() if isinstance(within, datetime.timedelta) else within
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, Real)
        or not 0 <= float(seconds) < math.inf
    ):
        raise InputError(f"within must be a number of seconds from 0, such as 600, not {within!r}")
    micros = round(float(seconds) * 1e6)
    if micros > END_OF_TIME // 4:
        raise InputError(f"within is {seconds:g} seconds, which is more than Beam can count")
    return micros


@dataclass(frozen=True)
class Within:
    """Removes each row that matches a kept row of its group, at most `micros` earlier."""

    micros: int
    comparison: Comparison
    groups: Groups
    shards: int

    def apply(self, rows: beam.PCollection, boilerplate: Any, skip: bool) -> Outputs:
        """Gives "kept", "removed" and "errors". `boilerplate` may be a side input."""
        windowing, row_type = rows.windowing, rows.element_type or Any
        _require_plain_windows(windowing)
        coder = row_coder(row_type)

        def read(row: Any) -> tuple[Document, str, bytes]:
            return self.comparison.fields.document(row), self.groups.key(row), coder.encode(row)

        checked, errors = adapted(rows, "Events", read, Any, skip)
        if not windowing.is_default():
            checked |= "AllWindows" >> beam.WindowInto(GlobalWindows())
        split = beam.ParDo(_SplitFn(self.shards, windowing.windowfn))
        waiting, texts = with_side_outputs(
            checked, "Split", split, waiting=MESSAGES, texts=MESSAGES
        )
        decisions = self._decisions(texts, boilerplate)
        arrived = (waiting, decisions) | "Gather" >> beam.Flatten()
        released = run_stage(arrived, "Release", lambda _: Release())
        if not windowing.is_default():
            released |= "OwnWindows" >> beam.WindowInto(windowing)
        kept, removed = with_side_outputs(
            released,
            "Restore",
            beam.ParDo(_RestoreFn(coder)),
            kept=row_type,
            removed=RemovedDocument,
        )
        return Outputs(kept=kept, removed=removed, errors=errors)

    def _decisions(self, texts: beam.PCollection, boilerplate: Any) -> beam.PCollection:
        """Gives the messages that tell `Release` which rows were on time, and which of them go."""
        matcher, is_stream = Matcher(self.comparison.similarity, self.micros), not texts.is_bounded
        if is_stream:
            # Prism would split a slow bundle in the middle of a key, and lose that key's state.
            texts.pipeline.options.view_as(DebugOptions).add_experiment("prism_disable_sdf_split")
            texts = by_tick(texts, "OnTime") | "Texts" >> beam.FlatMap(lambda group: group[2])
        else:
            texts |= "Texts" >> beam.Map(lambda keyed: keyed[1])
        route = beam.ParDo(_RouteFn(self), boilerplate)
        routed, on_time = with_side_outputs(
            texts, "Route", route, routed=MESSAGES, on_time=MESSAGES
        )
        matched = run_stage(routed, "Search", lambda partition: Search(matcher, partition))
        matched |= "ToDecide" >> beam.Map(_to_decide, self.shards).with_output_types(MESSAGES)
        removals = run_stage(matched, "Decide", lambda _: Decision(matcher))
        removals |= "ToRelease" >> beam.Map(_to_release, self.shards).with_output_types(MESSAGES)
        if not is_stream:
            return (on_time, removals) | "Decisions" >> beam.Flatten()
        parts = on_time, removals, watermark_of(matched, "Deciding", MESSAGES)
        ticks = by_tick(parts | "Decisions" >> beam.Flatten(), "Decided", after_timers=True)
        return ticks | "AsDecided" >> beam.FlatMap(_as_decided).with_output_types(MESSAGES)


def _require_plain_windows(windowing: Any) -> None:
    if (kind := type(windowing.windowfn)) not in (GlobalWindows, FixedWindows):
        raise InputError(
            f"within needs the global window or FixedWindows, not {kind.__name__}, where a row "
            "has no single window of its own: apply those after Deduplicate"
        )
    trigger = windowing.triggerfn
    if not (
        isinstance(trigger, DefaultTrigger | AfterWatermark) and not getattr(trigger, "early", None)
    ):
        raise InputError(
            f"with within, a row waits for the watermark, so the trigger {trigger!r} cannot be "
            "honoured: apply it after Deduplicate"
        )


def _to_decide(event: Event, shards: int) -> Message:
    return message((event.group % shards, 0), event)


def _to_release(removal: Removal, shards: int) -> Message:
    return message(release_partition(removal.key, shards), [removal])


def _as_decided(group: Any) -> Iterator[Message]:
    key, start, lists = group
    notes = [
        note for listed in lists for note in pickle.loads(listed) if note.key[0] < start + TICK
    ]
    if notes:
        yield message(key, Decided(notes))


def _messages_by_tick(items: Iterable[Any], shards: int) -> Iterator[WindowedValue]:
    """Gives a list of the items of each release partition and tick, at its earliest time."""
    lists = defaultdict(list)
    for item in items:
        lists[release_partition(item.key, shards), item.key[0] // TICK].append(item)
    for (partition, _), listed in lists.items():
        yield _at(min(item.key[0] for item in listed), message(partition, listed))


class _BatchingFn(PackedStep):
    """Works on a bundle's rows together. Its outputs name their own times."""

    def start_bundle(self) -> None:
        self._batcher = Batcher[Any](BATCH_BYTES)

    def add(self, item: Any, size: int) -> Iterable[Any]:
        batch = self._batcher.add(item, size + _BYTES_PER_ROW)
        return self.outputs(batch) if batch else ()

    def finish_bundle(self) -> Any:
        if batch := self._batcher.flush():
            yield from self.outputs(batch)

    def outputs(self, batch: list[Any]) -> Iterator[Any]:
        raise NotImplementedError


class _SplitFn(_BatchingFn):
    """Sends each row whole to wait for its release, and its text to be searched."""

    def __init__(self, shards: int, windows: GlobalWindows | FixedWindows) -> None:
        self._shards, self._windows = shards, windows

    def process(
        self, checked: tuple[Document, str, bytes], timestamp: Any = beam.DoFn.TimestampParam
    ) -> Iterable[Any]:
        (document, group, payload), time, windows = checked, timestamp.micros, self._windows
        if isinstance(windows, FixedWindows):
            group = f"{(time - windows.offset.micros) // windows.size.micros} {group}"
        return self.add((TimedText.of(time, group, *document), payload), len(payload))

    def outputs(self, batch: list[tuple[TimedText, bytes]]) -> Iterator[Any]:
        rows = (WaitingRow(text.key, text.id, payload) for text, payload in batch)
        yield from _messages_by_tick(rows, self._shards)
        for texts in _messages_by_tick((text for text, _ in batch), self._shards):
            yield TaggedOutput("texts", texts)


class _RouteFn(_BatchingFn):
    """Tokenizes texts, sends them to the partitions of the search, and notes that it has."""

    def __init__(self, within: Within) -> None:
        self._comparison, self._shards = within.comparison, within.shards
        self._partitioning = Partitioning(within.shards, within.micros)

    def setup(self) -> None:
        self._tokenizer, self._rule = (
            self._comparison.tokens.load(),
            Rule(self._comparison.similarity),
        )

    def process(self, texts: bytes, boilerplate: Boilerplate) -> Iterable[Any]:
        if len(self._rule.boilerplate) != len(boilerplate.hashes):
            self._rule = Rule(self._rule.similarity, boilerplate.hashes)
        return self.add(pickle.loads(texts), len(texts))

    def outputs(self, batch: list[list[TimedText]]) -> Iterator[Any]:
        texts = list(chain.from_iterable(batch))
        events = events_of(texts, self._tokenizer, self._rule)
        for partition, routed in self._partitioning.route(events).items():
            yield _at(min(event.time for event, _ in routed), message(partition, routed))
        for notes in _messages_by_tick((OnTime(text.key) for text in texts), self._shards):
            yield TaggedOutput("on_time", notes)


def _at(micros: int, value: Message) -> Any:
    return GlobalWindows.windowed_value(value, Timestamp(micros=micros))


class _RestoreFn(PackedStep):
    def __init__(self, coder: beam.coders.Coder) -> None:
        self._coder = coder

    def process(self, row: Released) -> Iterator[Any]:
        count("documents")
        if row.is_late:
            count("late_documents")
        if row.kept_id is None:
            count("kept")
            yield self._coder.decode(row.payload)
        else:
            count("removed")
            yield TaggedOutput("removed", RemovedDocument(row.id, row.kept_id, row.similarity))
