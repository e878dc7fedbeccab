"""Assembling Beam's job server for an engine, once, with Maven."""

import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from beam_ssj.errors import InputError

# The Java runners that are tested. They serve any Python SDK in our range, by the portability API.
BEAM_VERSION = "2.77.0"

_JAR = "job-server.jar"
_SOURCES = Path(__file__).with_name("java")
# Maven would wait half an hour for a repository that has stopped answering.
_TIMEOUTS = "-Dmaven.wagon.rto=120000", "-Daether.connector.requestTimeout=120000"


def assembled_jar(engine: str, version: str, cache: str | None = None) -> Path:
    """Returns the job server's jar in the cache, and builds it first if it is not there."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_SOURCES.iterdir())))
    name = f"{engine}-{version}-beam-{BEAM_VERSION}-{digest.hexdigest()[:8]}"
    folder = Path(cache or _user_cache(), name).absolute()
    if (folder / _JAR).exists():
        return folder / _JAR
    if not (maven := shutil.which("mvn")):
        raise InputError(
            "the first run on this engine builds a job server with Maven: put `mvn` on the PATH, "
            f"or name a jar with --{engine}_job_server_jar"
        )
    logging.getLogger(__name__).info(
        "building the job server with Maven in %s; later runs skip this", folder
    )
    versions = f"-Dbeam.version={BEAM_VERSION}", f"-Dengine.version={version}"
    try:
        _build([maven, "-B", "package", "-P", engine, *versions, *_TIMEOUTS], folder, engine)
    except OSError as error:
        raise InputError(
            f"cannot build the job server in {folder.parent}: {error.strerror}; "
            "--jar_cache_dir names another folder"
        ) from None
    return folder / _JAR


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "beam_ssj")


def _build(command: list[str], folder: Path, engine: str) -> None:
    """Runs Maven in a scratch folder, so that `folder` appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="building-", dir=folder.parent) as scratch:
        for source in _SOURCES.iterdir():
            shutil.copyfile(source, Path(scratch, source.name))
        built = subprocess.run(
            command,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if built.returncode:
            log = folder.with_name(f"{folder.name}.log")
            log.write_bytes(built.stdout)
            raise InputError(
                f"Maven could not build the job server: mend what {log} reports, "
                f"or name a jar with --{engine}_job_server_jar"
            )
        try:
            Path(scratch, "server").rename(folder)
        except OSError:
            if not (folder / _JAR).exists():  # otherwise another build finished first
                raise
