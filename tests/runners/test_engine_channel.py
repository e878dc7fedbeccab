"""A worker's data channel, against a server that behaves as Beam's Java side does."""

import queue
import random
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc

from beam_ssj.errors import StorageError
from beam_ssj.runners import spool
from beam_ssj.runners.internals.engine_channel import EngineChannels

MEGABYTE = 1 << 20
PATIENCE = 60


class Engine(beam_fn_api_pb2_grpc.BeamFnDataServicer):
    """Sends its `inputs`, and only then reads."""

    def __init__(self):
        self.inputs, self.has_sent = queue.SimpleQueue(), threading.Event()
        self._received = queue.SimpleQueue()

    def Data(self, messages, _context):
        for fields in iter(self.inputs.get, None):
            part = {"instruction_id": "bundle", "transform_id": "step"} | fields
            yield beam_fn_api_pb2.Elements(data=[part])
        self.has_sent.set()
        self._received.put(list(messages))

    def received(self):
        self.inputs.put(None)
        self.channel.close()
        return self._received.get(timeout=PATIENCE)


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 2 * MEGABYTE)
    monkeypatch.setattr(spool, "_BYTES_PER_FILE", 3 * MEGABYTE)
    engine, server = Engine(), grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnDataServicer_to_server(engine, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    engine.channel = EngineChannels("one").create_data_channel_from_url(f"127.0.0.1:{port}")
    yield engine
    engine.inputs.put(None)
    server.stop(5).wait()


def write(stream, pieces):
    for piece in pieces:
        stream.write(piece)
        stream.flush()


def test_outputs_arrive_whole_and_in_order_from_memory_and_disk(engine):
    sizes = 5, 2 * MEGABYTE, 2 * MEGABYTE + 1, MEGABYTE, 7
    pieces = [random.Random(size).randbytes(size) for size in sizes]
    stream = engine.channel.output_stream("bundle", "step")
    write(stream, pieces)
    stream.write(b"last")
    stream.close()
    parts = [part for message in engine.received() for part in message.data]
    assert {(part.instruction_id, part.transform_id) for part in parts} == {("bundle", "step")}
    assert [part.data for part in parts if part.data] == [*pieces, b"last"]
    assert [part.is_last for part in parts] == [False] * (len(parts) - 1) + [True]


def test_a_message_is_sent_for_each_megabyte(engine):
    stream = engine.channel.output_stream("bundle", "step")
    stream.write(bytes(3 * MEGABYTE))
    stream.close()
    sizes = [len(message.data[0].data) for message in engine.received()]
    assert sizes == [0, 0, 0, 3 * MEGABYTE, 0]


def test_an_unfinished_bundle_sends_nothing_and_holds_up_no_other(engine):
    tracemalloc.start()
    write(engine.channel.output_stream("slow", "step"), [bytes(MEGABYTE)] * 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * MEGABYTE
    engine.channel.output_stream("quick", "step").close()
    (message,) = engine.received()
    assert (message.data[0].instruction_id, message.data[0].is_last) == ("quick", True)


def test_inputs_are_taken_before_a_bundle_wants_them(engine):
    pieces = [bytes([number]) * MEGABYTE for number in range(150)]
    for fields in *({"data": piece} for piece in pieces), {"is_last": True}, None:
        engine.inputs.put(fields)
    assert engine.has_sent.wait(PATIENCE)
    assert [part.data for part in engine.channel.input_elements("bundle", ["step"])] == pieces
    assert engine.received() == []


def test_timers_are_passed_on(engine):
    stream = engine.channel.output_timer_stream("bundle", "step", "family")
    stream.write(b"timer")
    stream.close()
    timers = [timer for message in engine.received() for timer in message.timers]
    assert [(timer.timers, timer.is_last) for timer in timers] == [(b"timer", False), (b"", True)]


def test_a_folder_that_cannot_be_written_is_named(engine, folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "gone"))
    with pytest.raises(StorageError, match=r"cannot write in .*gone.*TMPDIR"):
        write(engine.channel.output_stream("bundle", "step"), [bytes(2 * MEGABYTE)] * 2)
    assert engine.received() == []


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_inputs_that_cannot_be_kept_fail_their_bundle(engine, folder, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "gone"))
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 0)
    engine.inputs.put({"data": b"lost"})
    with pytest.raises((StorageError, RuntimeError), match=r"TMPDIR|closed prematurely"):
        list(engine.channel.input_elements("bundle", ["step"]))
