"""Iterates a dump with mwxml."""

import bz2
import lzma
import sys
from pathlib import Path

import mwxml

(path,) = sys.argv[1:]
with {".lzma": lzma.open, ".bz2": bz2.open}.get(Path(path).suffix, open)(path, "rb") as stream:
    sum(len(revision.text or "") for page in mwxml.Dump.from_file(stream) for revision in page)
