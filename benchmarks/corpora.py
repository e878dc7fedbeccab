"""Makes the real corpora in --data, from Debian's packages. It needs apt-get and dpkg-deb."""

import gzip
import json
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import parser_for
from inputs import cached

PACKAGES = {
    "linux": "linux-source-6.1",
    "linux-next": "linux-source-6.12",
    "dictionary": "dict-gcide",
    "javafx": "openjfx-source",
}


def documents(package: str, root: Path) -> Iterator[tuple[str, bytes]]:
    if package == "dict-gcide":
        whole = gzip.decompress((root / "usr/share/dictd/gcide.dict.dz").read_bytes())
        for number, paragraph in enumerate(whole.split(b"\n\n"), 1):
            yield str(number), paragraph.strip()
        return
    if package == "openjfx-source":
        with zipfile.ZipFile(next(filter(Path.is_file, root.rglob("src.zip")))) as sources:
            yield from ((name, sources.read(name)) for name in sources.namelist())
        return
    with tarfile.open(root / f"usr/src/{package}.tar.xz", "r|xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            yield member.name, archive.extractfile(member).read()


def records(package: str) -> Iterator[str]:
    """Of the documents that are UTF-8, and not empty."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), folder], check=True)
        for name, content in documents(package, Path(folder)):
            text = content.decode(errors="replace")
            if text and text.encode() == content:
                yield json.dumps({"id": name, "text": text}, ensure_ascii=False)


if __name__ == "__main__":
    arguments = parser_for(__doc__).parse_args()
    for name in arguments.only or PACKAGES:
        print(cached(arguments.data / f"{name}.jsonl", partial(records, PACKAGES[name])))
