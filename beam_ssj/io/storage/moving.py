"""Moving and deleting files, with the same meaning on a disk, a bucket and HDFS."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from glob import escape, glob

from apache_beam.io.filesystems import FileSystems

from beam_ssj.io.storage import hdfs
from beam_ssj.io.storage.files import is_remote, list_remote


def move_files(targets: Mapping[str, str]) -> None:
    """Moves each file to its target, making its folder and replacing any file that is there."""
    first = next(iter(targets), "")
    if is_remote(first) and not first.startswith(hdfs.PREFIX):
        FileSystems.rename(list(targets), list(targets.values()))
        return
    for folder in sorted({target.rpartition("/")[0] + "/" for target in targets.values()}):
        if not is_remote(folder):
            os.makedirs(folder, exist_ok=True)
        elif not FileSystems.exists(folder):
            FileSystems.mkdirs(folder)
    for source, target in targets.items():
        if is_remote(target):
            hdfs.make_room(target)
            FileSystems.rename([source], [target])
        else:
            os.replace(source, target)


def delete_files(paths: Sequence[str]) -> None:
    """Passes over those that are gone already."""
    if paths and is_remote(paths[0]):
        FileSystems.delete(list(paths))
        return
    for path in paths:
        with suppress(FileNotFoundError):
            os.remove(path)


def delete_folders(prefix: str) -> None:
    """Deletes every folder whose path begins so, with all that it holds."""
    if not is_remote(prefix):
        for folder in glob(escape(prefix) + "*"):
            shutil.rmtree(folder, ignore_errors=True)
    elif prefix.startswith(hdfs.PREFIX):
        delete_files(hdfs.entries_named(prefix))
    else:
        delete_files([file.path for file in list_remote(f"{escape(prefix)}**")])
