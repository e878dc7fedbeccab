"""Refusing folders in which only a log says which of the files are the data."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from glob import escape, iglob

from beam_ssj.errors import InputError
from beam_ssj.io.storage.files import File, Location, is_remote, list_remote, real_path

JOURNAL = ".beam_ssj_committing"

# A pattern for the log of each kind of table, from the table's top folder.
_LOGS = {
    "a Delta Lake table": "_delta_log/*",
    "an Iceberg table": "metadata/*.metadata.json*",
    "a Hudi table": ".hoodie/hoodie.properties*",
    "a Paimon table": "snapshot/snapshot-*",
}
_DUCKLAKE_FILE = re.compile(r"ducklake-[0-9a-f-]{36}(-delete)?\.parquet")
_PARTITIONS = re.compile(r"(/[^/]+=[^/]*)+$")
_REQUESTS_AT_ONCE = 16


def refuse_lake_tables(parquet_files: Sequence[File]) -> None:
    """Such a table keeps replaced files and deleted rows, which would be read as data."""
    for file in parquet_files:
        if _DUCKLAKE_FILE.fullmatch(os.path.basename(file.path)):
            raise _lake_table(file.name, "a file of a DuckLake table")
    folders = {os.path.dirname(file.path) for file in parquet_files}
    tops = {_PARTITIONS.sub("", real_path(folder)) for folder in folders}
    above = sorted({each for top in tops for each in _upwards(top)})
    asked = [(folder, kind) for folder in above for kind in _LOGS]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        answers = pool.map(lambda each: _holds(each[0], _LOGS[each[1]]), asked)
        for (folder, kind), is_table in zip(asked, answers, strict=True):
            if is_table:
                raise _lake_table(folder, kind)


def _lake_table(name: str, kind: str) -> InputError:
    return InputError(
        f"{name}: is {kind}, whose files still hold deleted and replaced rows; "
        "export its rows to plain Parquet, and give that"
    )


def refuse_unfinished_outputs(locations: Iterable[Location]) -> None:
    """The commit of a folder on a bucket takes many steps, and may have been cut short."""
    named = {re.split(r"[*?[]", location.path)[0] for location in locations}
    folders = {each for path in named for each in (path.rstrip("/"), os.path.dirname(path))}
    for folder in sorted(folders):
        if _holds(folder, f"{JOURNAL}*"):
            raise InputError(
                f"{folder}: is an output that a job is replacing or was killed while replacing, "
                "so files are missing; wait for that job, or run it again"
            )


def _upwards(folder: str) -> Iterator[str]:
    """Yields the folder and those above it, up to a bucket or the last below a disk's root."""
    while folder and not folder.endswith(":/"):
        yield folder
        folder = folder.rpartition("/")[0]


def _holds(folder: str, pattern: str) -> bool:
    pattern = f"{escape(folder)}/{pattern}"
    if not is_remote(folder):
        return any(iglob(pattern))
    with suppress(InputError):  # One may be allowed to list the data, and nothing above it.
        return bool(list_remote(pattern))
    return False
