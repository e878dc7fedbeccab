"""What `join`, `cluster` and `dedup` share: their options, and the way from files to matches."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import delimiter, positive
from beam_ssj.dedup.transforms.deduplicate import METHODS
from beam_ssj.errors import InputError
from beam_ssj.io.formats.base import ReadOptions
from beam_ssj.io.formats.names import FORMATS, format_name
from beam_ssj.io.read.read_documents import ReadDocuments
from beam_ssj.io.storage.files import find_files, locations_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.measures import MEASURES
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.transforms.pairwise_join import Matched, PairwiseJoin
from beam_ssj.lsh.jobs import lsh_options
from beam_ssj.matching.report import pairs_report
from beam_ssj.matching.transforms.report import GatherFindings
from beam_ssj.matching.transforms.similarity_join import SimilarityJoin
from beam_ssj.rows import Document
from beam_ssj.runners.launch import is_local
from beam_ssj.wiring.batches import packed_batches
from beam_ssj.wiring.inputs import Collections

_BY_SIDE = ("format", "delimiter", "encoding", "id_field", "text_field")
_LSH_ONLY = ("num_hashes", "rows_per_band", "shifted", "max_block_size")
# A local run holds all tasks at once, so smaller ones would only add copies of the sets.
_LOCAL_TASK_TOKENS = 1_000_000_000
_SUSPICIOUS_SIZE, _SUSPICIOUS_SHARE, _ALWAYS_SUSPICIOUS = 100, 0.01, 10_000


class Matching(NamedTuple):
    batches: list[beam.PCollection]  # the packed documents of one side or two
    matched: Matched
    side_outputs: list[Output]


def add_options(parser: Parser, with_right: bool = True) -> None:
    add = parser.add_argument_group("matching").add_argument
    add("--threshold", default="0.8", help="the least similarity, inclusive (default: 0.8)")
    add("--measure", choices=MEASURES, default="jaccard", help="default: jaccard")
    add(
        "--method",
        choices=METHODS,
        default="prefix",
        help="a prefix index (default), brute force, or MinHash with exact verification",
    )
    add(
        "--max_task_tokens",
        type=positive,
        metavar="N",
        help="about the most tokens that one task holds (default: 50 million on a cluster)",
    )
    if with_right:
        add("--right", action="extend", nargs="+", metavar="PATH", help="a second collection")
        add("--right_format", choices=FORMATS, help="default: by its extension, or as --format")
        add("--right_delimiter", type=delimiter, help="default: as --delimiter")
        add("--right_encoding", help="default: as --encoding")
        add("--right_id_field", metavar="NAME", help="default: as --id_field")
        add("--right_text_field", metavar="NAMES", help="default: as --text_field")
    options.add_report(parser)
    options.add_documents(parser)
    options.add_order(parser)
    lsh_options.add_lsh(parser)


def build(
    pipeline: beam.Pipeline, arguments: Arguments, title: str, read: ReadDocuments | None = None
) -> Matching:
    sides = {
        "left": pipeline | "Read" >> (read or options.read_documents(arguments.input, arguments))
    }
    changed = {
        name: value for name in _BY_SIDE if (value := getattr(arguments, f"right_{name}", None))
    }
    if right := getattr(arguments, "right", None):
        sides["right"] = pipeline | "ReadRight" >> options.read_documents(
            right, arguments, **_not_inherited(arguments) | changed
        )
    elif changed:
        raise InputError(f"--right_{next(iter(changed))} needs --right")
    sets = (sides if right else sides["left"]) | options.tokenize(arguments)
    default_limit = _LOCAL_TASK_TOKENS if is_local(pipeline.options) else MAX_TASK_TOKENS
    matched = _matches(sets, arguments, arguments.max_task_tokens or default_limit)
    batches = {
        name: packed_batches(side, f"Documents{name.title()}", Document)
        for name, side in sides.items()
    }
    side_outputs = options.saved_frequencies(sets, arguments)
    if arguments.report:
        given = {"matches": matched.matches, "efforts": matched.efforts, **batches}
        findings = given | GatherFindings(matched.similarity)
        side_outputs += options.report_output(findings, arguments, pairs_report, title)
    return Matching(list(batches.values()), matched, side_outputs)


def _not_inherited(arguments: Arguments) -> dict[str, Any]:
    """What was said of the input does not hold for a second collection of another extension."""
    left, right = (
        format_name(str(paths[0]), ReadOptions()) for paths in (arguments.input, arguments.right)
    )
    if left == right or (right == "lines" and (arguments.format or arguments.right_format)):
        return {}
    no_fields = {"id_field": None, "text_field": "text"} if right == "lines" else {}
    return {"format": None, "delimiter": None, **no_fields}


def _matches(sets: Collections, arguments: Arguments, max_task_tokens: int) -> Matched:
    method, rule = arguments.method, (arguments.threshold, arguments.measure)
    for name in (_LSH_ONLY if method != "lsh" else ()) + (
        ("frequencies",) if method != "prefix" else ()
    ):
        if getattr(arguments, name):
            raise InputError(f"--{name} has no use with --method {method}")
    limit: dict[str, Any] = {"max_task_tokens": max_task_tokens}
    if method == "prefix":
        return SimilarityJoin(*rule, **options.order_settings(arguments) | limit)._matches(sets)
    if method == "lsh":
        if arguments.measure != "jaccard":
            raise InputError(f"--method lsh serves jaccard, not {arguments.measure}")
        sets = sets | lsh_options.lsh_block(arguments, **limit)
    return PairwiseJoin(*rule, **limit)._matches(sets)


def reworded(arguments: Arguments, message: str) -> str:
    """A reader advises the flags of `--input`, also for a file of `--right`."""
    for_right = re.sub(f"--({'|'.join(_BY_SIDE)})", r"--right_\1", message)
    if for_right == message or not arguments.right:
        return message
    left, right = (
        {file.name for file in find_files(locations_of(paths))}
        for paths in (arguments.input, arguments.right)
    )
    is_right = any(message.startswith((f"{name}:", f"{name},")) for name in right - left)
    return for_right if is_right else message


def remarks(arguments: Arguments, figures: Mapping[str, int]) -> Iterator[str]:
    if arguments.method == "lsh":
        yield lsh_options.describe(arguments)
    largest = figures.get("cluster_size", 0)
    share = largest / max(1, figures.get("documents", 0))
    if largest >= _ALWAYS_SUSPICIOUS or (
        largest >= _SUSPICIOUS_SIZE and share >= _SUSPICIOUS_SHARE
    ):
        yield (
            f"warning: one cluster has {largest:,} documents ({share:.1%}); boilerplate or a low "
            "threshold can chain unrelated ones, and --report shows it"
        )
