"""The running package as a wheel for Dataflow's workers. It needs no checkout and no network."""

import atexit
import base64
import hashlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from beam_ssj.version import __version__

_NAME = "beam_ssj"
_PACKAGE = Path(__file__).parent.parent
_WHEEL = f"Wheel-Version: 1.0\nGenerator: {_NAME}\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel() -> Path:
    """Writes the wheel to a temporary file, which lasts until this process ends."""
    info = f"{_NAME}-{__version__}.dist-info"
    files = {
        path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes()
        for path in sorted(_PACKAGE.rglob("*"))
        if path.is_file() and path.parent.name != "__pycache__"
    }
    fields = ["Metadata-Version: 2.1", f"Name: {_NAME}", f"Version: {__version__}"]
    fields += [f"Requires-Dist: {requirement}" for requirement in _requirements()]
    files[f"{info}/METADATA"] = "\n".join([*fields, ""]).encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()

    folder = tempfile.mkdtemp(prefix=f"{_NAME}-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    wheel = Path(folder, f"{_NAME}-{__version__}-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return wheel


def _requirements() -> Iterator[str]:
    """Pins each requirement to its version here, since workers unpickle what we pickle."""
    for requirement in map(Requirement, metadata.requires(_NAME) or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield f"{requirement.name}=={metadata.version(requirement.name)}"
    yield "apache-beam[aws]"  # a template may be given an s3:// path at launch


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
