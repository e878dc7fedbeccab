"""A worker's data channel to Flink or Spark, on which data waits here and not in the JVM.

Beam's Java side limits what waits by the number of messages, 100 each way, and ours are large.
It sends that many before it looks whether they are read, so we read at once. It takes none from its
queue until their bundle is done, and hangs if there are more, so we send only as a bundle ends.
That limit has no setting, and Beam's channel has no public hook.
"""

import itertools
import queue
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any

from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.worker import data_plane
from apache_beam.runners.worker.channel_factory import GRPCChannelFactory

from beam_ssj.runners.internals.checks import require_attributes, require_uses
from beam_ssj.runners.spool import Spool

require_attributes(data_plane.GrpcClientDataChannel, "output_stream")
require_uses(
    data_plane.GrpcClientDataChannelFactory.create_data_channel, "create_data_channel_from_url"
)
require_uses(data_plane.GrpcClientDataChannelFactory.close, "_data_channel_cache")

_ANY_SIZE = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]
_METHOD = "/org.apache.beam.model.fn_execution.v1.BeamFnData/Data"
_BYTES_PER_MESSAGE = 1 << 20


def _read_at_once(call: Any) -> Iterator[Any]:
    """Takes the engine's messages as they come, and yields them when they are wanted."""
    inputs, outcome = Spool(), Future[None]()

    def read() -> None:
        try:
            for message in call:
                inputs.put(message)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)
            call.cancel()  # or the engine would wait to send the rest
        inputs.close()

    threading.Thread(target=read, daemon=True).start()
    yield from map(beam_fn_api_pb2.Elements.FromString, inputs)
    outcome.result()


def _messages(pieces: Iterable[bytes], **address: str) -> Iterator[Any]:
    def message(**fields: Any) -> Any:
        elements = beam_fn_api_pb2.Elements()
        elements.data.add(**address, **fields)
        return elements

    for piece in filter(None, pieces):
        # A piece cannot be cut, so empty messages make it count for its size in Java's queue.
        yield from [message()] * (len(piece) // _BYTES_PER_MESSAGE)
        yield message(data=piece)
    yield message(is_last=True)


class EngineChannel(data_plane.GrpcClientDataChannel):
    def __init__(self, url: str, headers: list[tuple[str, str]]) -> None:
        self._ready: queue.SimpleQueue[Iterable[Any] | None] = queue.SimpleQueue()
        self._connection = GRPCChannelFactory.insecure_channel(url, options=_ANY_SIZE)
        # Beam's stub would parse each message, even one that then waits on disk.
        exchange = self._connection.stream_stream(
            _METHOD, beam_fn_api_pb2.Elements.SerializeToString
        )

        def connect(timers: Iterable[Any]) -> Iterator[Any]:
            threading.Thread(target=self._pass_on, args=(timers,), daemon=True).start()
            outputs = itertools.chain.from_iterable(iter(self._ready.get, None))
            return _read_at_once(exchange(outputs, metadata=headers))

        super().__init__(SimpleNamespace(Data=connect))

    def _pass_on(self, timers: Iterable[Any]) -> None:
        """Forwards timers, which are all that Beam still sends itself, until the channel closes."""
        for message in timers:
            self._ready.put([message])
        self._ready.put(None)

    def output_stream(self, instruction_id: str, transform_id: str) -> Any:
        pieces = Spool()

        def release(last_piece: bytes) -> None:
            pieces.put(last_piece)
            pieces.close()
            self._ready.put(
                _messages(pieces, instruction_id=instruction_id, transform_id=transform_id)
            )

        return data_plane.SizeBasedBufferingClosableOutputStream(release, pieces.put)


class EngineChannels(data_plane.GrpcClientDataChannelFactory):
    """A worker's channels, one for each of the engine's data services."""

    def __init__(self, worker_id: str) -> None:
        super().__init__()
        self._name, self._opening = worker_id, threading.Lock()

    def create_data_channel_from_url(self, url: str, data_stream_id: str | None = None) -> Any:
        if not url:
            return None
        key, headers = (url, data_stream_id or ""), [("worker_id", self._name)]
        if data_stream_id:
            headers.append(("data_stream_id", data_stream_id))
        with self._opening:
            if key not in self._data_channel_cache:
                self._data_channel_cache[key] = EngineChannel(url, headers)
            return self._data_channel_cache[key]
