"""Runs a `Stage` for each key, on Beam's state and event-time timers.

Reading a whole index from state for every row would be far too slow. So the stage lives in the
worker's memory, and the state holds a log from which any worker can make it again.
"""

import os
import pickle
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.coders import BytesCoder, TupleCoder, VarIntCoder
from apache_beam.transforms import userstate
from apache_beam.transforms.timeutil import TimeDomain
from apache_beam.transforms.window import GlobalWindow, TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from beam_ssj.dedup.stream.stage import Reaction, Stage
from beam_ssj.steps.counters import count
from beam_ssj.steps.transform import PackedStep

Key = tuple[int, int]
NewStage = Callable[[Key], Stage]
Message = tuple[Key, bytes]
MESSAGES = beam.typehints.KV[beam.typehints.Tuple[int, int], bytes]  # the same, for Beam

END_OF_TIME = GlobalWindow().max_timestamp().micros
_IDLE_SECONDS = 600
# A log is replaced by a snapshot once it has this many rows for each live one, and some more.
_LOGGED_PER_LIVE, _SPARE_ROWS = 3, 32
_MESSAGE, _TIMER, _SNAPSHOT = range(3)


def message(key: Key, value: object) -> Message:
    return key, pickle.dumps(value)


class Logged:
    """A stage, and the size of its log."""

    def __init__(self, stage: Stage) -> None:
        self.stage, self.used_at = stage, 0.0
        self.entries = self.rows = self.nbytes = 0

    def apply(self, kind: int, entry: bytes) -> Reaction:
        before, reaction = len(self.stage), Reaction()
        if kind == _SNAPSHOT:
            self.stage = pickle.loads(entry)
        else:
            react = self.stage.receive if kind == _MESSAGE else self.stage.advance
            reaction = react(pickle.loads(entry))
        self.entries, self.nbytes = self.entries + 1, self.nbytes + len(entry)
        self.rows += max(1, len(self.stage) - before)
        return reaction

    def snapshot(self) -> bytes:
        """Gives the one entry of a new log."""
        entry = pickle.dumps(self.stage)
        self.entries, self.rows, self.nbytes = 1, len(self.stage), len(entry)
        return entry


class StageCache:
    """Holds stages under the random version that their state names.

    Every change makes a new version. The retry of a failed bundle therefore finds nothing here,
    and starts again from the log.
    """

    def __init__(self) -> None:
        self._stages: OrderedDict[bytes, Logged] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, version: bytes) -> Logged | None:
        with self._lock:
            return self._stages.pop(version, None)

    def put(self, logged: Logged) -> bytes:
        version, now = os.urandom(16), time.monotonic()
        logged.used_at = now
        with self._lock:
            self._stages[version] = logged
            # Failed bundles, and keys that have moved to another worker, leave stages behind.
            while next(iter(self._stages.values())).used_at < now - _IDLE_SECONDS:
                self._stages.popitem(last=False)
        return version

    def logged_bytes(self) -> int:
        """Says how much state the stages of this process have."""
        with self._lock:
            return sum(each.nbytes for each in self._stages.values())


CACHE = StageCache()


def run_stage(messages: beam.PCollection, label: str, new_stage: NewStage) -> beam.PCollection:
    """Gives the outputs of each key's stage, at their own times."""
    if messages.is_bounded:
        groups = messages | f"GroupFor{label}" >> beam.GroupByKey()
        return groups | label >> beam.ParDo(_WholeKeyFn(new_stage))
    return messages | label >> beam.ParDo(_stateful_fn(label, new_stage))


class _WholeKeyFn(PackedStep):
    """A bounded collection needs no state: every message arrives, and then every timer fires."""

    def __init__(self, new_stage: NewStage) -> None:
        self._new_stage = new_stage

    def process(self, group: tuple[Key, Iterable[bytes]]) -> Iterator[TimestampedValue]:
        stage, timers = self._new_stage(group[0]), set[int]()
        for entry in group[1]:
            reaction = stage.receive(pickle.loads(entry))
            timers.update(reaction.timers)
            yield from _outputs(reaction)
        if timers:
            yield from _outputs(stage.advance(max(timers)))


def _stateful_fn(label: str, new_stage: NewStage) -> beam.DoFn:
    """Makes a class for each stage, since Beam's local runner confuses timers of one name."""
    version_spec = userstate.ReadModifyWriteStateSpec("version", BytesCoder())
    log_spec = userstate.BagStateSpec(
        "log", TupleCoder([VarIntCoder(), VarIntCoder(), BytesCoder()])
    )
    timer_spec = userstate.TimerSpec(label, TimeDomain.WATERMARK)
    version_param, log_param = beam.DoFn.StateParam(version_spec), beam.DoFn.StateParam(log_spec)
    timer_param = beam.DoFn.TimerParam(timer_spec)

    class StatefulFn(PackedStep):
        def process(
            self,
            element: Message,
            version: Any = version_param,
            log: Any = log_param,
            timer: Any = timer_param,
        ) -> Iterator[TimestampedValue]:
            return _KeyState(element[0], new_stage, version, log, timer).apply(_MESSAGE, element[1])

        @userstate.on_timer(timer_spec)
        def on_timer(
            self,
            key: Any = beam.DoFn.KeyParam,
            timestamp: Any = beam.DoFn.TimestampParam,
            version: Any = version_param,
            log: Any = log_param,
            timer: Any = timer_param,
        ) -> Iterator[TimestampedValue]:
            passed = pickle.dumps(timestamp.micros - 1)
            return _KeyState(key, new_stage, version, log, timer).apply(_TIMER, passed)

    return StatefulFn()


class _KeyState(NamedTuple):
    """Beam's state and timer for one key."""

    key: Key
    new_stage: NewStage
    version: Any
    log: Any
    timer: Any

    def apply(self, kind: int, entry: bytes) -> Iterator[TimestampedValue]:
        logged = self._loaded()
        reaction = logged.apply(kind, entry)
        if not (live := len(logged.stage)):
            self.log.clear()
            self.version.clear()
        else:
            if logged.rows > _LOGGED_PER_LIVE * live + _SPARE_ROWS:
                self.log.clear()
                kind, entry = _SNAPSHOT, logged.snapshot()
            self.log.add((logged.entries, kind, entry))
            self.version.write(CACHE.put(logged))
        for micros in reaction.timers:
            # Some runners fire a timer when the watermark reaches it, so it is set just after.
            self.timer.set(Timestamp(micros=min(micros + 1, END_OF_TIME)), str(micros))
        return _outputs(reaction)

    def _loaded(self) -> Logged:
        version = self.version.read()
        if version and (logged := CACHE.take(version)):
            return logged
        logged = Logged(self.new_stage(self.key))
        for _, kind, entry in sorted(self.log.read()) if version else ():  # A bag has no order.
            logged.apply(kind, entry)
        return logged


def _outputs(reaction: Reaction) -> Iterator[TimestampedValue]:
    if reaction.comparisons:
        count("comparisons", reaction.comparisons)
    for micros, output in reaction.outputs:
        yield TimestampedValue(output, Timestamp(micros=micros))
