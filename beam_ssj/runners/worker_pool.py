"""Starting Python workers for an engine: `python -m beam_ssj.runners.worker_pool [HOST:PORT]`.

Beam's own pool listens on all interfaces and gives its workers no pipeline options, and they hang
on a bundle with much output.
"""

import argparse
import contextlib
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc

from beam_ssj.runners.internals.engine_worker import Stop, start_process

DEFAULT_ADDRESS = "localhost:50000"


class WorkerPool(beam_fn_api_pb2_grpc.BeamFnExternalWorkerPoolServicer):
    """Starts and stops workers when an engine asks. `address` has the real port in place of 0."""

    def __init__(self, address: str, start_worker: Callable[[Any], Stop]) -> None:
        self._start_worker = start_worker
        self._stops: dict[str, Stop] = {}
        # Without this option a second pool would share a port that is in use.
        self.server = grpc.server(ThreadPoolExecutor(), options=[("grpc.so_reuseport", 0)])
        beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(self, self.server)
        self.address = f"{address.rpartition(':')[0]}:{self.server.add_insecure_port(address)}"
        self.server.start()

    def StartWorker(self, request: Any, _context: Any) -> Any:
        self._stops[request.worker_id] = self._start_worker(request)
        return beam_fn_api_pb2.StartWorkerResponse()

    def StopWorker(self, request: Any, _context: Any) -> Any:
        if stop := self._stops.pop(request.worker_id, None):
            stop()
        return beam_fn_api_pb2.StopWorkerResponse()

    def close(self) -> None:
        self.server.stop(0).wait()
        while self._stops:
            self._stops.popitem()[1]()


def main() -> None:
    parser = argparse.ArgumentParser(description="Starts Python workers for Flink or Spark.")
    parser.add_argument("address", nargs="?", default=DEFAULT_ADDRESS, help="default: %(default)s")
    address = parser.parse_args().address
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to stop the workers too
    pool = WorkerPool(address, start_process)
    print(f"listening on {pool.address}", flush=True)
    with contextlib.closing(pool), contextlib.suppress(KeyboardInterrupt):
        pool.server.wait_for_termination()


if __name__ == "__main__":
    main()
