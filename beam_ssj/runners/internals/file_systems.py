"""What Beam's filesystems for S3, GCS and HDFS lack a public way to do."""

from typing import Any

from apache_beam.io.filesystemio import UploaderStream
from apache_beam.io.filesystems import FileSystems
from apache_beam.io.hadoopfilesystem import HadoopFileSystem

from beam_ssj.runners.internals.checks import require_attributes, require_uses

require_uses(FileSystems.set_options, "_pipeline_options")
require_uses(UploaderStream.write, "_uploader")
require_uses(HadoopFileSystem.__init__, "_hdfs_client")
require_attributes(HadoopFileSystem, "_parse_url")


def file_system_options() -> Any:
    """Gives what `FileSystems.set_options` was given, which has no getter.

    Our own clients need the same server and keys as Beam's.
    """
    return FileSystems._pipeline_options


def upload_empty_part(s3_stream: Any) -> None:
    """Beam uploads an empty file in no parts, which S3 refuses. One empty part is accepted."""
    s3_stream.raw._uploader._write_to_s3(b"")


def set_read_ahead(gcs_stream: Any, size: int) -> None:
    """Beam's stream would fetch 16 MiB for each small read, and takes a size only as it opens."""
    require_attributes(gcs_stream, "_chunk_size")  # its class loads only with the extra `gcp`
    gcs_stream._chunk_size = size


def hdfs_client_and_path(filesystem: HadoopFileSystem, url: str) -> tuple[Any, str]:
    """Only the client inside Beam's filesystem can tell a folder from an empty file."""
    return filesystem._hdfs_client, filesystem._parse_url(url)[1]
