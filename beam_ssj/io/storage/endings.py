"""What a file's name says of its format and its compression."""

import functools
import os
import re

CODECS = (".gz", ".bz2", ".xz", ".lzma", ".zst", ".lz4", ".br", ".7z")
_USUAL_SPELLING = {
    ".gzip": ".gz",
    ".bgz": ".gz",
    ".bz": ".bz2",
    ".bzip2": ".bz2",
    ".zstd": ".zst",
    ".brotli": ".br",
    **dict.fromkeys((".jsonlines", ".jsonline", ".jsonnl", ".ldjson", ".jl"), ".jsonl"),
    **dict.fromkeys((".pq", ".pqt", ".parq"), ".parquet"),
    ".tab": ".tsv",
}
# pandas and others name the codec of a Parquet file's pages after it. The file is not wrapped.
_INSIDE_PARQUET = (".gzip", ".snappy", ".zstd", ".brotli", ".lz4")
_TARS = {".tgz": ".gz", ".tbz2": ".bz2", ".txz": ".xz"}
_QUERY = re.compile(r"(?<=\w)(\?|%3f|@)[\w-]+(=|%3d)[^/]*$")  # as a download keeps it
# Wikimedia's page ranges, Beam's shards, and the numbers of second downloads and rotated logs.
_NUMBERING = re.compile(r"(-p\d+(r\d+)?p\d+(r\d+)?|-\d+(-of-\d+)?|\.\d+| ?\(\d+\))$")


def _split_ending(name: str) -> tuple[str, str]:
    return os.path.splitext(_NUMBERING.sub("", name))


def _tail(path: str) -> str:
    """Gives the name after its first dot. Shards share that, so its meaning can be cached."""
    path = path.partition("?")[0] if path.startswith(("http://", "https://")) else path
    name = path.replace(os.sep, "/").rpartition("/")[2].lower()
    if "=" in name or "%" in name:
        name = _QUERY.sub("", name)
    return name[1:].partition(".")[2]


@functools.lru_cache(1 << 12)
def _endings(tail: str) -> tuple[str, str]:
    stem, spelled = _split_ending(f"name.{tail}" if tail else "")
    last, inner = (_USUAL_SPELLING.get(each, each) for each in (spelled, _split_ending(stem)[1]))
    if spelled in _TARS:
        return ".tar", _TARS[spelled]
    if inner == ".parquet" and spelled in _INSIDE_PARQUET:
        return inner, ""
    return (inner, last) if last in CODECS else (last, "")


def extension_of(path: str) -> str:
    """Gives the extension before any compression's, as usually spelled: ".csv" for "x.CSV.gz"."""
    return _endings(_tail(path))[0]


def compression_of(path: str) -> str:
    """Gives one of CODECS, or "" for a file that is not compressed."""
    return _endings(_tail(path))[1]
