"""What `join`, `cluster` and `dedup` share: their options, their reading and their join."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

from beam_ssj.cli import options, second_input
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.read.read_documents import ReadDocuments
from beam_ssj.join.measures import MEASURES
from beam_ssj.join.plan import MAX_TASK_TOKENS
from beam_ssj.join.transforms.similarity_join import METHODS, SimilarityJoin
from beam_ssj.lsh.jobs import lsh_options
from beam_ssj.lsh.jobs.lsh_options import ONLY_FOR_LSH
from beam_ssj.steps.inputs import Collections


def add_options(
    parser: Parser, with_right: bool = True, methods: Sequence[str] = METHODS, **tokens: Any
) -> None:
    add = parser.add_argument_group("matching").add_argument
    add("--threshold", default="0.8", help="the least similarity, inclusive (default: 0.8)")
    add("--measure", choices=MEASURES, default="jaccard", help="default: jaccard")
    add(
        "--method",
        choices=methods,
        default="prefix",
        help="prefix is exact (default), pairwise is brute force, lsh is MinHash with verification",
    )
    add(
        "--max_task_tokens",
        type=positive,
        metavar="N",
        help="about the most tokens that one task holds (default: 50 million on a cluster)",
    )
    options.add_group_by(add)
    if with_right:
        add_right(add)
    options.add_report(parser)
    options.add_documents(parser, **tokens)
    options.add_order(parser)
    lsh_options.add_lsh(parser)


def add_right(add: Callable[..., Any]) -> None:
    add("--right", action="extend", nargs="+", metavar="PATH", help="a second collection")
    second_input.add_options(add, "right")


def read_sides(
    pipeline: beam.Pipeline,
    arguments: Arguments,
    read: ReadDocuments | None = None,
    **of_right: Any,
) -> Collections:
    """Reads the documents of `--input` or, with `--right`, a dict of both sides."""
    left = pipeline | "Read" >> (read or options.read_documents(arguments.input, arguments))
    changed = second_input.given(arguments, "right")
    if paths := getattr(arguments, "right", None):
        settings = second_input.not_inherited(arguments, paths, "right") | changed | of_right
        read = options.read_documents(paths, arguments, **settings)
        return {"left": left, "right": pipeline | "ReadRight" >> read}
    if changed:
        raise InputError(f"--right_{next(iter(changed))} needs --right")
    return left


def refuse_unused(arguments: Arguments, *names: str) -> None:
    """Refuses these flags, and those that belong to other methods."""
    method = arguments.method
    for name in (
        *names,
        *ONLY_FOR_LSH * (method != "lsh"),
        *("frequencies",) * (method != "prefix"),
    ):
        if name in arguments.given:
            raise InputError(f"--{name} has no use with --method {method}")


def similarity_join(arguments: Arguments, **more: Any) -> SimilarityJoin:
    refuse_unused(arguments)
    if arguments.group_by and arguments.frequencies:
        raise InputError("--frequencies has no use with --group_by, where each group is counted")
    if arguments.method == "lsh" and arguments.measure != "jaccard":
        raise InputError(f"--method lsh serves jaccard, not {arguments.measure}")
    names = "method", "recall", "seed", *ONLY_FOR_LSH
    return SimilarityJoin(
        arguments.threshold,
        arguments.measure,
        max_task_tokens=arguments.max_task_tokens or MAX_TASK_TOKENS,
        **options.order_settings(arguments)
        | {name: getattr(arguments, name) for name in names}
        | more,
    )


def reworded(arguments: Arguments, message: str) -> str:
    return second_input.reworded(
        message, "right", arguments.input, getattr(arguments, "right", None)
    )


def summary_lines(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    if arguments.method == "lsh":
        yield lsh_options.describe(arguments)
