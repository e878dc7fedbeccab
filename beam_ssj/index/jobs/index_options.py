"""`--index`, for the jobs that check documents against a stored index."""

from typing import Any

from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.index.manifest import latest_version
from beam_ssj.index.transforms.match_index import MatchIndex
from beam_ssj.index.transforms.pinned import RECORDED, Pinned, folder_at
from beam_ssj.lsh.jobs.lsh_options import ONLY_FOR_LSH

_NEED_CORPUS = "right", "frequencies", "save_frequencies", "report", "with_text", "gold"


def add_index(parser: Parser, with_update: bool = False) -> None:
    add = parser.add_argument_group("stored index").add_argument
    add("--index", metavar="FOLDER", help="match against this index, with its settings")
    if with_update:
        add("--update", action="store_true", help="add the documents that stay to that index")


def spelled_settings(arguments: Arguments) -> dict[str, Any]:
    """Gives those settings of an index that the call names."""
    return {
        name: getattr(arguments, name)
        for name in ("threshold", "count_boilerplate", *RECORDED)
        if name in arguments.given
    }


def adopt_settings(arguments: Arguments) -> None:
    """Makes the index's settings the call's, which must not contradict them."""
    for name in _NEED_CORPUS:
        if getattr(arguments, name, None):
            raise InputError(f"--{name} cannot go with --index, which holds only hashes")
    if arguments.group_by:
        raise InputError("--group_by has no use with --index, which knows no groups")
    if arguments.method != "prefix" or any(getattr(arguments, name) for name in ONLY_FOR_LSH):
        raise InputError("--method and the flags of LSH have no use with --index, which is exact")
    folder = folder_at(arguments.index)
    index = Pinned(folder, latest_version(folder))
    vars(arguments).update(index.completed(spelled_settings(arguments), arguments.encoding))


def match_index(arguments: Arguments, **choice: Any) -> MatchIndex:
    adopt_settings(arguments)
    return MatchIndex(arguments.index, arguments.threshold, **choice)
