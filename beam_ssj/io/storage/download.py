"""A file on a web server as a seekable stream."""

import errno
import functools
import io
import logging
import random
import time
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from beam_ssj.native.locks import process_lock

ATTEMPTS = 9  # in a row without a byte gained; the waits between them add up to about two minutes
FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 120
_TIMEOUT_SECONDS = 60
BUFFER_BYTES = 1 << 18
_THROTTLES = (403, 429, 503)  # Common Crawl's servers turn a fast client away with 403 too
_PASSING_STATUSES = (*_THROTTLES, 408, 500, 502, 504)
_ATTEMPTS_IF_NEVER_ADMITTED = 6  # about 15 seconds: such a 403 probably means what it says
LEAST_GAP_SECONDS, MOST_GAP_SECONDS = 0.02, 2.0
_RECOVERY = 0.98
_LOG = logging.getLogger(__name__)


class _Busy(Exception):
    def __init__(self, response: requests.Response) -> None:
        super().__init__(f"HTTP {response.status_code}")
        self.is_forbidden = response.status_code == 403
        asked = response.headers.get("Retry-After", "")
        self.seconds = int(asked) if asked.isdecimal() else 0


_PASSING = (
    _Busy,
    requests.ConnectionError,
    requests.Timeout,
    urllib3.exceptions.HTTPError,
)


class _Pace:
    """Spaces this process's requests to one server, more widely after each that is turned away."""

    def __init__(self) -> None:
        self._lock = process_lock()
        self._gap = self._last = 0.0
        self.was_admitted = False

    def wait(self) -> None:
        with self._lock:
            if (early := self._last + self._gap - time.monotonic()) > 0:
                time.sleep(early)
            self._last = time.monotonic()

    def note(self, status: int) -> None:
        self.was_admitted |= status < 400
        factor = 2 if status in _THROTTLES else _RECOVERY
        self._gap = min(max(self._gap * factor, LEAST_GAP_SECONDS), MOST_GAP_SECONDS)


@functools.cache
def _pace_of(_server: str) -> _Pace:
    return _Pace()


class Download(io.RawIOBase):
    """Takes up where it left off when the connection drops."""

    def __init__(self, url: str) -> None:
        self._url, self._pace = url, _pace_of(urlsplit(url).netloc)
        self._response: requests.Response | None = None
        self._position = self._unwanted = 0
        self._version: tuple[str | None, ...] | None = None
        self.size = -1  # where the server does not say
        self._read(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position != self._position:
            self._hang_up()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        piece = b"" if 0 <= self.size <= self._position else self._read(len(buffer))
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _hang_up(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None

    def _read(self, size: int) -> bytes:
        failures = 0
        while True:
            try:
                return self._read_once(size)
            except _PASSING as error:
                self._hang_up()
                failures += 1
                is_barred = getattr(error, "is_forbidden", False) and not self._pace.was_admitted
                if is_barred and failures >= _ATTEMPTS_IF_NEVER_ADMITTED:
                    raise OSError(errno.EACCES, "HTTP 403 Forbidden", self._url) from None
                if failures == ATTEMPTS:
                    cause = f"{self._url}: gave up after {ATTEMPTS} attempts ({error})"
                    raise OSError(errno.EIO, cause) from None
                # At random, so that workers turned away together do not return together.
                wait = FIRST_WAIT_SECONDS * 2 ** (failures - 1) * random.uniform(0.75, 1.25)
                wait = min(max(wait, getattr(error, "seconds", 0)), _LONGEST_WAIT_SECONDS)
                _LOG.info("%s: %.200s; trying again in %.1f s", self._url, error, wait)
                time.sleep(wait)
            except requests.RequestException as error:
                raise OSError(errno.EIO, f"{self._url}: {error}") from None

    def _read_once(self, size: int) -> bytes:
        if self._response is None:
            self._response = self._request()
        body = self._response.raw
        while self._unwanted and (piece := body.read1(min(self._unwanted, BUFFER_BYTES))):
            self._unwanted -= len(piece)
        if size == 0:
            return b""
        piece = body.read1(size)
        if not piece and self._position < self.size:
            raise requests.ConnectionError("the connection closed early")
        return bytes(piece)

    def _request(self) -> requests.Response:
        headers = {"Accept-Encoding": "identity", "User-Agent": "beam_ssj"}
        if self._position:
            headers["Range"] = f"bytes={self._position}-"
        self._pace.wait()
        response = requests.get(self._url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS)
        self._response, status = response, response.status_code
        self._pace.note(status)
        if status in _PASSING_STATUSES:
            raise _Busy(response)
        if status not in (200, 206):
            number = {401: errno.EACCES, 404: errno.ENOENT}.get(status)
            raise OSError(number or errno.EIO, f"HTTP {status} {response.reason}", self._url)
        version = response.headers.get("ETag"), response.headers.get("Last-Modified")
        if self._version is None:
            self._version, self.size = version, int(response.headers.get("Content-Length", -1))
        elif any(old and new and old != new for old, new in zip(self._version, version)):  # noqa: B905
            raise OSError(errno.EIO, f"{self._url}: changed while the job was reading it")
        self._unwanted = self._position if status == 200 else 0  # the server ignored the range
        return response
