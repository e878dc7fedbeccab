"""Telling a folder's data from the other files that lie in it.

Only a file that is known not to be data is left out. Any other is read, or the job stops.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence

from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import format_name
from beam_ssj.io.read.logged_folders import refuse_lake_tables, refuse_unfinished_outputs
from beam_ssj.io.storage.files import File, Location, extension_of, find_files, open_raw
from beam_ssj.steps.warnings import warn

_DESCRIPTIONS = re.compile(
    r"(?i:(read_?me|licen[cs]e|copying|changelog)(\.(md|txt|rst|html))?"
    r"|(readme|licen[cs]e)[-_.].*\.(md|txt|rst)"
    r"|(notice|changes|authors|citation)\.(md|rst|cff)"
    r"|(.*-)?(md5|sha\d+|check)sums?(\.txt)?|.*\.(crc|md5|sha\d+)"
    r"|dataset_(infos?|dict)\.json|dumpstatus\.json|thumbs\.db|desktop\.ini)"
    r"|cache-[0-9a-f]{16}\w*\.arrow|~\$.*\.xls\w?"  # left by Hugging Face's `map`, and by Excel
    r"|(NOTICE|CHANGES|AUTHORS|CITATION|MANIFEST)(\.txt)?"
)
# These names describe the data only if the file is one object, and not a list of records.
_JSON_DESCRIPTIONS = re.compile(
    r"(manifest|meta(data)?|state|stats|schema|info|config|datapackage|croissant)\.json", re.I
)
_RECORDS_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\[|\{.*\}[ \t\r]*\n\s*\{)")
_OPENING_BYTES = 1 << 20
# Beside tables and archives, these are the code, settings, logs and pictures that came with them.
_COMPANIONS = re.compile(
    r"\.(py|ipynb|r|sh|md|rst|cff|ya?ml|toml|cfg|ini|lock|log|png|jpe?g|gif|svg)"
)
_UNDERSCORED = re.compile(r"(^|[/\\])_[^/\\=]*($|[/\\])")  # but "_key=value" is a partition
_MOST_NAMED = 10


def find_documents(
    locations: Sequence[Location],
    options: ReadOptions,
    left_out: Callable[[list[File]], None] = lambda _: None,
) -> list[File]:
    """Finds files as `find_files` does, but of each folder or glob only the data."""

    def choose(location: Location, files: list[File]) -> list[File]:
        if options.format == "files":
            return files
        if files[0].name != location.name:
            refuse_lake_tables(_parquet(files, options))
        if options.format != "lines":
            files = without_descriptions(files)
        if not options.format:
            files = _without_companions(files)
        _refuse_underscored(location, files)
        return files

    files = find_files(locations, choose, left_out)
    refuse_unfinished_outputs(locations)
    names = {location.name for location in locations}
    if len(named := [file for file in files if file.name in names]) > 1:  # as from a shell's glob
        refuse_lake_tables(_parquet(named, options))
    return files


def _parquet(files: list[File], options: ReadOptions) -> list[File]:
    return [file for file in files if format_name(file.path, options) == "parquet"]


def main_format(locations: Sequence[Location]) -> str:
    """Gives the format that most bytes have, by the files' names. Plain lines come last."""
    sizes = Counter[str]()
    for file in without_descriptions(find_files(locations)):
        sizes[format_name(file.path, ReadOptions())] += file.size
    return max(sizes, key=lambda name: (name != "lines", sizes[name]))


def warn_of_left_out(files: list[File]) -> None:
    for file in files[:_MOST_NAMED]:
        warn(f"left out {len(files):,} file(s) that lie among the data", file.name)


def without_descriptions(files: list[File]) -> list[File]:
    """Leaves out READMEs, licences, checksums and the like, unless there is nothing else."""
    return [file for file in files if not _is_description(file)] or files


def _is_description(file: File) -> bool:
    name = os.path.basename(file.name)
    if _JSON_DESCRIPTIONS.fullmatch(name) and file.size <= _OPENING_BYTES:
        with open_raw(file) as stream:
            return not _RECORDS_START.match(stream.read())
    return bool(_DESCRIPTIONS.fullmatch(name))


def _without_companions(files: list[File]) -> list[File]:
    """Leaves out code, logs and pictures, unless plain text files are most of the folder."""
    plain = {file for file in files if format_name(file.path, ReadOptions()) == "lines"}
    plain_bytes, all_bytes = (sum(file.size for file in each) for each in (plain, files))
    if len(plain) == len(files) or (2 * len(plain) > len(files) and 2 * plain_bytes > all_bytes):
        return files
    companions = {file for file in plain if _COMPANIONS.fullmatch(extension_of(file.path))}
    for file in sorted(plain - companions):
        if file.size and extension_of(file.path) != ".txt":
            raise InputError(
                f"{file.name}: lies among the data, but its name tells no format; "
                "rename it, move it, or give a pattern that leaves it out"
            )
    return [file for file in files if file not in companions and (file.size or file not in plain)]


def _refuse_underscored(location: Location, files: list[File]) -> None:
    """Spark and Arrow pass over such names, and other programs do not."""
    folder = os.path.expanduser(location.name)
    for file in files:
        below = file.name[len(folder) :] if file.name.startswith(folder) else ""
        if file.size and _UNDERSCORED.search(below):
            raise InputError(
                f"{file.name}: a name that starts with _ may be data or not; rename it, or give "
                "a pattern that takes it in or leaves it out"
            )
