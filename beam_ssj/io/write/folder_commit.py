"""Replacing the parts in a folder by staged ones, so that old and new are never mixed.

On a disk that is one step. Elsewhere it takes many, and a journal in the folder meanwhile says
what is under way: readers refuse the folder, and an interrupted job finishes its commit from it.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from glob import escape
from typing import Any, NamedTuple

from apache_beam.io.filesystems import FileSystems

from beam_ssj.io.read.logged_folders import JOURNAL
from beam_ssj.io.storage.files import File, create_file, is_remote, list_remote, open_raw
from beam_ssj.io.storage.moving import delete_files, move_files
from beam_ssj.io.storage.swap import change_at_once

SUCCESS = "_SUCCESS"
# Parts with names of their own are listed under this key, in _SUCCESS and in the journal.
_LISTED = "beam_ssj_files"


class Replacement(NamedTuple):
    """All paths are relative to the folder."""

    staging: str  # the commit's own hidden folder
    sources: dict[str, str]  # the staged file of each new part
    earlier: list[str]
    named: list[str]  # the new parts that _SUCCESS lists


def listed_parts(folder: str) -> set[str]:
    """Lists the files that an earlier commit, whole or not, has named as its own."""
    markers = (_read_marker(f"{folder}/{name}") for name in (SUCCESS, JOURNAL))
    return {name for marker in markers for name in marker.get(_LISTED, ())}


def replace_parts(folder: str, twin: str, plan: Replacement) -> None:
    """A retry may repeat this at any point. `twin` is a free path beside the folder."""
    if not is_remote(folder) and change_at_once(folder, twin, lambda copy: _carry_out(copy, plan)):
        return
    journal = {_LISTED: sorted({*plan.earlier, *plan.named}), "plan": plan._asdict()}
    _write_marker(folder, plan, JOURNAL, journal)
    try:
        _carry_out(folder, plan)
    except KeyboardInterrupt:
        _carry_out(folder, plan)
        raise


def finish_interrupted(folder: str, staging: str) -> None:
    """Finishes a commit that has begun, if the name of its hidden folder begins with `staging`."""
    plan = _read_marker(f"{folder}/{JOURNAL}").get("plan")
    if plan and plan["staging"].startswith(staging):
        _carry_out(folder, Replacement(**plan))


def _carry_out(folder: str, plan: Replacement) -> None:
    waiting = existing(f"{folder}/{source}" for source in plan.sources.values())
    moves = {f"{folder}/{source}": f"{folder}/{name}" for name, source in plan.sources.items()}
    arrived = {target for source, target in moves.items() if source not in waiting}
    # Every old part goes before the first new one comes.
    old = [path for name in plan.earlier if (path := f"{folder}/{name}") not in arrived]
    delete_files([f"{folder}/{SUCCESS}"])
    delete_files([path for path in old if not os.path.isdir(path)])
    for emptied in () if is_remote(folder) else set(map(os.path.dirname, old)):
        with suppress(OSError):  # It is not empty.
            os.removedirs(emptied)
    move_files({source: target for source, target in moves.items() if source in waiting})
    _write_marker(folder, plan, SUCCESS, {_LISTED: plan.named} if plan.named else {})
    delete_files([f"{folder}/{JOURNAL}"])


def existing(paths: Iterable[str]) -> set[str]:
    """Gives those of these files that exist, from one listing of each remote folder."""
    wanted = set(paths)
    remote = {path.rpartition("/")[0] for path in wanted if is_remote(path)}
    listed = {file.path for folder in remote for file in list_remote(f"{escape(folder)}/*")}
    return wanted & listed if remote else set(filter(os.path.exists, wanted))


def _read_marker(path: str) -> dict[str, Any]:
    """Reads our marker's JSON. A missing marker, or another program's, counts as empty."""
    if FileSystems.exists(path):
        with suppress(ValueError), open_raw(File(path, path, 0)) as stream:
            if isinstance(content := json.load(stream), dict):
                return content
    return {}


def _write_marker(folder: str, plan: Replacement, name: str, content: dict[str, Any]) -> None:
    with create_file(staged := f"{folder}/{plan.staging}/{name}") as stream:
        stream.write(json.dumps(content, indent=0).encode() if content else b"")
    move_files({staged: f"{folder}/{name}"})
