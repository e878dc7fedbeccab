"""What Beam's S3 filesystem needs from us. This leans on the insides of Beam."""

import copy
import functools
from typing import Any
from urllib.parse import urlsplit

from apache_beam.io.aws.clients.s3.boto3_client import Client
from apache_beam.io.aws.s3io import S3IO
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, S3Options

from beam_ssj.errors import InputError

PREFIX = "s3://"
# Beam's default would fetch 16 MiB for every header, line end and chunk of a sorted run.
_READ_AHEAD = 1 << 18


def settings() -> dict[str, Any]:
    """The values of Beam's --s3_ flags in this process."""
    options = FileSystems._pipeline_options
    if isinstance(options, dict):
        return options
    view = (options or PipelineOptions([])).view_as(S3Options)
    return dict(view.get_all_options(current_only=True))


def adopt(launcher_settings: dict[str, Any]) -> None:
    """Beam's worker pool gives its processes no pipeline options, and S3 then cannot be opened."""
    if not isinstance(FileSystems._pipeline_options, PipelineOptions):
        FileSystems.set_options(launcher_settings)


@functools.cache
def _shared_client(**chosen: Any) -> Client:
    """Beam makes a client for every file, which takes longer than reading a small one."""
    return Client(chosen)


def open_stream(path: str, mode: str) -> Any:
    client = copy.copy(_shared_client(**settings()))  # each keeps its own place in a download
    return S3IO(client).open(path, mode, _READ_AHEAD)


def read_range(path: str, start: int, stop: int) -> bytes:
    """With no reading ahead."""
    bucket, _, key = path.removeprefix(PREFIX).partition("/")
    client = _shared_client(**settings()).client
    answer = client.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{stop - 1}")
    return bytes(answer["Body"].read())


def put_if_absent(path: str, content: bytes) -> None:
    """In one step, so that of several writers only the first has any effect."""
    from botocore.exceptions import ClientError

    bucket, _, key = path.removeprefix(PREFIX).partition("/")
    client = _shared_client(**settings()).client
    try:
        client.put_object(Bucket=bucket, Key=key, Body=content, IfNoneMatch="*")
    except ClientError as error:
        if error.response["Error"]["Code"] != "PreconditionFailed":
            raise


def allow_empty(stream: Any) -> None:
    """Beam uploads an empty file in no parts, which S3 refuses. One empty part is accepted."""
    if not stream.closed and stream.tell() == 0:
        stream.raw._uploader._write_to_s3(b"")


def require_connection(path: str) -> None:
    """Without credentials or a server, Beam would retry in silence for many minutes."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        _shared_client(**settings()).client.head_bucket(Bucket=urlsplit(path).netloc)
    except ClientError:
        pass  # the server answers, and one may be allowed a file without its bucket
    except (BotoCoreError, ValueError) as error:
        _shared_client.cache_clear()  # a retry looks for credentials again
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: {cause}; check the AWS settings and --s3_ flags") from None
