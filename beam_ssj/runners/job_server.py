"""The JVM that takes a pipeline to Flink or Spark. One serves all the pipelines of a process."""

import atexit
import contextlib
import logging
import os
import re
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from apache_beam.runners.portability.job_server import ExternalJobServer
from apache_beam.utils.subprocess_server import pick_port

from beam_ssj.errors import InputError
from beam_ssj.runners.watchdog import watched_folder

# Outside our own logger, so that the command shows the JVM's output only with --verbose.
_JVM_LOG = logging.getLogger("job_server")
_CONNECT_SECONDS = 10


class Launch(NamedTuple):
    """How to start a job server. `{folder}` in the command stands for its temporary folder."""

    command: tuple[str, ...]
    port: int  # 0 for any
    files: tuple[tuple[str, str], ...]  # names and texts, to put in that folder
    environment: tuple[tuple[str, str], ...]  # defaults


class JobServer:
    def __init__(self, launch: Launch, timeout: int) -> None:
        self._launch, self._timeout = launch, timeout
        self._process: subprocess.Popen[str] | None = None
        self._ending = contextlib.ExitStack()
        self._starting = threading.Lock()

    def start(self) -> Any:
        """Starts the JVM unless it runs already, and returns its job service."""
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                try:
                    self._start()
                except BaseException:
                    self.stop()
                    raise
        return ExternalJobServer(f"localhost:{self._port}", self._timeout).start()

    def stop(self) -> None:
        self._process = None
        self._ending.close()

    def _start(self) -> None:
        folder, kill_at_end = self._ending.enter_context(watched_folder())
        atexit.register(stop_servers)
        for name, text in self._launch.files:
            Path(folder, name).write_text(text, encoding="utf-8")
        (self._port,) = pick_port(self._launch.port)
        if is_listening("localhost", self._port):
            raise InputError(f"port {self._port} is in use; give another --job_port")
        command = [
            word.replace("{folder}", folder).replace("{port}", str(self._port))
            for word in self._launch.command
        ]
        _JVM_LOG.info("starting %s", command)
        self._process = process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env=dict(self._launch.environment) | os.environ,
            start_new_session=True,
        )
        self._ending.callback(process.wait)
        self._ending.callback(process.kill)
        kill_at_end(process.pid)  # its whole group, in which Spark runs programs of its own
        printed: deque[str] = deque(maxlen=200)
        reader = threading.Thread(target=_relay, args=(process.stdout, printed), daemon=True)
        reader.start()
        deadline = time.monotonic() + self._timeout
        while not is_listening("localhost", self._port):
            if process.poll() is not None:
                reader.join(1)
                raise InputError(
                    f"the job server did not start: {_first_error(printed)}; check its jar and "
                    "--job_server_jvm_properties (--verbose shows more)"
                )
            if time.monotonic() > deadline:
                raise InputError(
                    f"the job server did not start in {self._timeout} s; "
                    "--job_server_timeout allows more, and --verbose shows its log"
                )
            time.sleep(0.05)


def _relay(output: Any, printed: deque[str]) -> None:
    with output:
        for line in output:
            printed.append(line.strip())
            _JVM_LOG.info("%s", line.rstrip())


def _first_error(printed: deque[str]) -> str:
    errors = [line for line in printed if re.search(r"Error|Exception|Unrecognized|Invalid", line)]
    return (errors or list(printed) or ["it said nothing"])[0][:300]


_servers: dict[Launch, JobServer] = {}


def shared_server(launch: Launch, timeout: int) -> JobServer:
    return _servers.setdefault(launch, JobServer(launch, timeout))


def stop_servers() -> None:
    for server in _servers.values():
        server.stop()


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, OverflowError):
        return False
    return True


def require_java(launcher: str, engine: str, usable: range) -> None:
    advice = "put Java 17 on the PATH, or name its `java` with --job_server_java_launcher"
    try:
        printed = subprocess.run(
            [launcher, "-version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=60,
        ).stderr
    except (OSError, subprocess.TimeoutExpired):
        printed = ""
    if not (version := re.search(r'version "(?:1\.)?(\d+)', printed)):
        raise InputError(f"{engine} needs Java, and {launcher!r} does not run: {advice}")
    if int(version[1]) not in usable:
        raise InputError(f"{engine} cannot use Java {version[1]}: {advice}")


def system_properties(properties: Mapping[str, object]) -> list[str]:
    return [f"-D{name}={value}" for name, value in properties.items()]
