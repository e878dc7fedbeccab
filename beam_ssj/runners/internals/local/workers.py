"""The local runner's workers, in this process or in their own.

Beam's workers listen on all interfaces, outlive a killed parent, and are waited for without end if
they die. In process, they keep every side input to the end of the run. None of that has a setting.
"""

import functools
import json
import logging
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import grpc
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.sdk_worker import BundleProcessorCache, GlobalCachingStateHandler
from apache_beam.runners.worker.statecache import StateCache

from beam_ssj.native.threads import THREADS_VARIABLE, core_count
from beam_ssj.runners.internals.checks import require_uses, with_globals
from beam_ssj.runners.internals.worker_environment import worker_environment
from beam_ssj.runners.store import Store

require_uses(worker_handlers.GrpcServer.__init__, "server", "add_insecure_port")
require_uses(worker_handlers.GrpcWorkerHandler.port_from_worker, "host_from_worker")
require_uses(
    worker_handlers.WorkerHandlerManager.close_all,
    "_cached_handlers",
    "_workers_by_id",
    "_grpc_server",
)
require_uses(BundleProcessorCache.get, "state_handler_factory", "cached_bundle_processors")

_LOOPBACK = "127.0.0.1"
_ON_THIS_MACHINE = (
    python_urns.EMBEDDED_PYTHON,
    python_urns.EMBEDDED_PYTHON_GRPC,
    python_urns.SUBPROCESS_SDK,
)


@dataclass
class Bundle:
    """A bundle that was sent to a worker."""

    name: str
    push: Callable[[Any], Any]  # sends a request to that worker
    answer: Any = None


def _loopback_server(*arguments: Any, **options: Any) -> Any:
    server = grpc.server(*arguments, **options)
    listen = server.add_insecure_port
    server.add_insecure_port = lambda _address: listen(f"{_LOOPBACK}:0")
    return server


class _LoopbackServers(worker_handlers.GrpcServer):
    """Beam's services for workers. It spells out their address where it starts them."""

    __init__ = with_globals(
        worker_handlers.GrpcServer.__init__, grpc=SimpleNamespace(server=_loopback_server)
    )


class _InProcess(worker_handlers.EmbeddedWorkerHandler):
    def __init__(self, state: Any, provision: Any, workers: "Workers") -> None:
        super().__init__(None, state, provision, workers)
        # A cache would load a side input whole, and keep it after its last reader.
        uncached = GlobalCachingStateHandler(StateCache(0), state)
        factory = worker_handlers.SingletonStateHandlerFactory(uncached)
        self.bundle_processor_cache.state_handler_factory = factory

    def forget_steps(self) -> None:
        """Drops the steps that have run, and the tables that they made from side inputs."""
        for processors in list(self.bundle_processor_cache.cached_bundle_processors.values()):
            while processors:
                processors.pop().shutdown()


class _Process(worker_handlers.GrpcWorkerHandler):
    def __init__(self, workers: "Workers", threads: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._workers, self._threads = workers, threads

    def host_from_worker(self) -> str:
        return _LOOPBACK

    def start_worker(self) -> None:
        store = self._workers.store
        store.share()
        shared = json.dumps([store.name, store.folder, store.shared_folder, [*store.collections]])
        settings = worker_environment(
            self.worker_id,
            self.provision_info.provision_info.pipeline_options,
            self.control_api_service_descriptor(),
            self.logging_api_service_descriptor(),
        )
        is_verbose = logging.getLogger().isEnabledFor(logging.INFO)
        self._process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", shared],
            stdin=subprocess.PIPE,
            stderr=None if is_verbose else subprocess.DEVNULL,  # it also sends us its log
            env={THREADS_VARIABLE: str(self._threads)} | settings,
        )
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        status = self._process.wait()
        self._workers.fail(f"a worker process ended with status {status}")

    def close(self) -> None:
        if any(not each.answer or not each.answer.is_done() for each in self._workers.bundles):
            self._process.kill()  # the run has been cut short
        super().close()

    def stop_worker(self) -> None:
        self._process.communicate()  # the end of its input ends it


class Workers(worker_handlers.WorkerHandlerManager):
    """Beam's manager of workers, with ours in place of those that run on this machine."""

    _grpc_server: Any

    def __init__(self, store: Store, environments: Any, provision: Any) -> None:
        super().__init__(environments, provision)
        self.store, self._environments, self._provision = store, environments, provision
        self.bundles: list[Bundle] = []  # those of the running stage
        self._failure = ""

    def get_worker_handlers(self, name: str | None, count: int) -> Any:
        """Gives that many workers of the named environment, and starts those that are missing."""
        name = name or next(iter(self._environments))
        handlers = self._cached_handlers[name]
        while len(handlers) < count:
            handler = self._create(self._environments[name], max(1, core_count() // count))
            handler.control_conn.push = functools.partial(self._push, handler.control_conn.push)
            self._workers_by_id[handler.worker_id] = handler
            handler.start_worker()
            handlers.append(handler)
        return handlers[:count]

    def _create(self, environment: Any, threads: int) -> Any:
        state, provision = self.state_servicer, self._provision.for_environment(environment)
        if environment.urn == python_urns.EMBEDDED_PYTHON:
            return _InProcess(state, provision, self)
        if self._grpc_server is None:
            # A user's cross-language step may run in a container, which calls from outside.
            is_local = all(each.urn in _ON_THIS_MACHINE for each in self._environments.values())
            servers = _LoopbackServers if is_local else worker_handlers.GrpcServer
            self._grpc_server = servers(state, self._provision, self)
        if environment.urn == python_urns.SUBPROCESS_SDK:
            return _Process(self, threads, state, provision, self._grpc_server)
        return worker_handlers.WorkerHandler.create(
            environment, state, provision, self._grpc_server
        )

    def _push(self, push: Callable[[Any], Any], request: Any) -> Any:
        """Sends a request to a worker, and keeps track of it if it starts a bundle."""
        if not (hasattr(request, "HasField") and request.HasField("process_bundle")):
            return push(request)
        bundle = Bundle(request.instruction_id, push)
        self.bundles.append(bundle)
        bundle.answer = push(request)
        if self._failure:
            self.fail(self._failure)
        return bundle.answer

    def fail(self, message: str) -> None:
        """Fails the bundles that are running, and any that follow."""
        self._failure = self._failure or message
        for bundle in self.bundles:
            if bundle.answer and not bundle.answer.is_done():
                bundle.answer.set(beam_fn_api_pb2.InstructionResponse(error=self._failure))

    def forget_steps(self) -> None:
        for handler in self._workers_by_id.values():
            if isinstance(handler, _InProcess):
                handler.forget_steps()
