"""Telling a folder's data from the other files that lie in it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_name
from beam_ssj.io.storage.files import File, Location, extension_of, find_files
from beam_ssj.wiring.remarks import remark

_NOTES = re.compile(
    r"(read_?me|licen[cs]e|copying|notice|change(log|s)|authors|citation|manifest|metadata"
    r"|dataset_(infos?|dict)|state|stats|schema|dumpstatus)(\.(md|txt|rst|html|cff|json|ya?ml))?"
    r"|(readme|licen[cs]e)[-_.].*\.(md|txt|rst)"
    r"|(.*-)?(md5|sha\d+|check)sums?(\.txt)?|.*\.(crc|md5|sha\d+)",
    re.IGNORECASE,
)
_SMALL_SHARE = 0.1
_MOST_NAMED = 10


def find_documents(
    locations: Sequence[Location],
    options: ReadOptions,
    left_out: Callable[[list[File]], None] = lambda _: None,
) -> list[File]:
    """`find_files`, but of each folder or glob only the data."""

    def choose(files: list[File]) -> list[File]:
        if options.format in ("files", "lines"):
            return files
        return without_notes(files) if options.format else _of_one_format(without_notes(files))

    return find_files(locations, choose, left_out)


def remark_on_left_out(files: list[File]) -> None:
    for file in files[:_MOST_NAMED]:
        remark(f"left out {len(files):,} file(s) that lie among the data", file.name)


def without_notes(files: list[File]) -> list[File]:
    """Without READMEs, licences, checksums and the like, unless there is nothing else."""
    return [file for file in files if not _NOTES.fullmatch(file.name.rpartition("/")[2])] or files


def _of_one_format(files: list[File]) -> list[File]:
    """Another format stays if it is a fair part of the folder, which then is not of one format."""
    kinds = defaultdict(list)
    for file in files:
        is_json = extension_of(file.path) == ".json"  # beside shards, it describes them
        kinds["json" if is_json else format_name(file.path, ReadOptions())].append(file)
    sizes = {kind: sum(file.size for file in each) for kind, each in kinds.items()}
    main = max(kinds, key=lambda kind: (kind != "lines", len(kinds[kind]), sizes[kind]))
    if len(kinds.get("lines", ())) > len(kinds[main]) and sizes["lines"] > sizes[main]:
        main = "lines"

    def is_stray(kind: str) -> bool:
        is_few = len(kinds[kind]) < len(kinds[main])
        is_slight = sizes[kind] < _SMALL_SHARE * sizes[main] or kind == "json"
        return kind != main and (kind == "lines" or (is_few and is_slight))

    return sorted(file for kind, each in kinds.items() if not is_stray(kind) for file in each)
