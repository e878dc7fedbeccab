"""Reading and writing S3 with one client for each process.

Beam's filesystem has no public way to share a client, read a range or write on a condition, so
this uses the classes beneath it.
"""

import copy
import functools
import os
import random
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from apache_beam.io.aws.clients.s3.boto3_client import Client
from apache_beam.io.aws.s3io import S3IO
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, S3Options

from beam_ssj.errors import InputError, StorageError
from beam_ssj.runners.internals.file_systems import file_system_options, upload_empty_part

PREFIX = "s3://"
# Beam's default would fetch 16 MiB for every header, line end and chunk of a sorted run.
_READ_AHEAD = 1 << 18
_SECRETS = "s3_access_key_id", "s3_secret_access_key", "s3_session_token"
_ATTEMPTS, _LONGEST_PAUSE = 10, 0.5
_LOCK_LIFETIME = timedelta(minutes=10)  # A lock is held for three requests.


def _flags() -> dict[str, Any]:
    """Gives the values of Beam's --s3_ flags in this process."""
    options = file_system_options()
    if isinstance(options, dict):
        return options
    view = (options or PipelineOptions([])).view_as(S3Options)
    return dict(view.get_all_options(current_only=True))


def settings() -> dict[str, Any]:
    """Gives the flags that may travel with a path. Keys travel only in the pipeline's options."""
    return {name: value for name, value in _flags().items() if name not in _SECRETS}


def adopt(launcher_settings: dict[str, Any]) -> None:
    """Beam's worker pool gives its processes no pipeline options, so it would miss the server."""
    if not isinstance(file_system_options(), PipelineOptions):
        FileSystems.set_options(launcher_settings)


@functools.cache
def _shared_client(_process_id: int, **chosen: Any) -> Client:
    """Beam makes a client for every file, which takes longer than reading a small one.

    A forked process gets its own, or the two would talk over the same connections.
    """
    return Client(chosen)


def _client() -> Client:
    return _shared_client(os.getpid(), **_flags())


def open_stream(path: str, mode: str) -> Any:
    client = copy.copy(_client())  # each keeps its own place in a download
    return S3IO(client).open(path, mode, _READ_AHEAD)


def read_range(path: str, start: int, stop: int) -> bytes:
    """Fetches exactly these bytes, where Beam's stream would read ahead."""
    bucket, _, key = path.removeprefix(PREFIX).partition("/")
    client = _client().client
    answer = client.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}")
    return bytes(answer["Body"].read())


def put_if_absent(path: str, content: bytes, scratch: str) -> None:
    """Writes a file so that of several writers only the first has any effect.

    `scratch` is a path that begins the names of short-lived files, and of no others.
    """
    client, name = _client().client, secrets.token_hex(6)
    bucket, _, key = path.removeprefix(PREFIX).partition("/")
    scratch = scratch.removeprefix(PREFIX).partition("/")[2]
    if _honours_conditions(client, bucket, f"{scratch}probe-{name}"):
        _put_on_condition(client, bucket, key, content)
        return
    with _lock(client, bucket, f"{scratch}lock-", name):
        if key not in _listed(client, bucket, key):
            client.put_object(Bucket=bucket, Key=key, Body=content)


def _put_on_condition(client: Any, bucket: str, key: str, content: bytes) -> bool:
    """Returns whether the server took the file."""
    for _ in range(_ATTEMPTS):
        try:
            client.put_object(Bucket=bucket, Key=key, Body=content, IfNoneMatch="*")
            return True
        except client.exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status in (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.NOT_IMPLEMENTED):
                return False
            if status != HTTPStatus.CONFLICT:  # Amazon's answer while another write is under way.
                raise
        _pause()
    raise StorageError(f"{PREFIX}{bucket}/{key}: other writers keep getting in the way; try again")


def _honours_conditions(client: Any, bucket: str, probe: str) -> bool:
    """Some servers reject If-None-Match, and some ignore it, so it is tried on a file twice."""
    try:
        return [_put_on_condition(client, bucket, probe, b"") for _ in range(2)] == [True, False]
    finally:
        client.delete_object(Bucket=bucket, Key=probe)


@contextmanager
def _lock(client: Any, bucket: str, prefix: str, name: str) -> Iterator[None]:
    """Each writer leaves a file, and goes on only if it then sees no other writer's."""
    for _ in range(_ATTEMPTS):
        client.put_object(Bucket=bucket, Key=prefix + name, Body=b"")
        try:
            times = _listed(client, bucket, prefix)
            own = times.pop(prefix + name, None)
            if own and all(own - other > _LOCK_LIFETIME for other in times.values()):
                yield
                return
        finally:
            client.delete_object(Bucket=bucket, Key=prefix + name)
        _pause()
    raise StorageError(
        f"{PREFIX}{bucket}/{prefix}*: another writer holds this lock, which a server without "
        "If-None-Match needs; if it was killed, remove the file or try again in ten minutes"
    )


def _listed(client: Any, bucket: str, prefix: str) -> dict[str, datetime]:
    found = client.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", ())
    return {each["Key"]: each["LastModified"] for each in found}


def _pause() -> None:
    time.sleep(random.SystemRandom().uniform(0, _LONGEST_PAUSE))


def allow_empty(stream: Any) -> None:
    """Lets a stream be closed with nothing written to it."""
    if not stream.closed and stream.tell() == 0:
        upload_empty_part(stream)


def require_connection(path: str) -> None:
    """Without credentials or a server, Beam would retry in silence for many minutes."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        _client().client.head_bucket(Bucket=urlsplit(path).netloc)
    except ClientError:
        pass  # the server answers, and one may be allowed a file without its bucket
    except (BotoCoreError, ValueError) as error:
        _shared_client.cache_clear()  # a retry looks for credentials again
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: {cause}; check the AWS settings and --s3_ flags") from None
