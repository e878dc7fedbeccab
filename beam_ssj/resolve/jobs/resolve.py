"""The job `resolve`."""

from collections.abc import Iterator, Mapping

import apache_beam as beam
import pyarrow as pa

from beam_ssj.cli import options, record_options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.dedup.keep import Preference
from beam_ssj.errors import InputError
from beam_ssj.fields.access import find_field
from beam_ssj.io.formats.column_names import column_names
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.formats.names import format_of
from beam_ssj.io.formats.table_formats import PAGE_FORMAT
from beam_ssj.io.read.folders import find_documents
from beam_ssj.io.write.write_records import WriteRecords
from beam_ssj.io.write.write_table import Output
from beam_ssj.matching.transforms.gold import describe_gold
from beam_ssj.resolve.transforms.entities import merged_output
from beam_ssj.resolve.transforms.resolve import Resolve
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import attach

COUNTERS = "records", "bad_records", "pairs_compared", "entities"

_FILES_LOOKED_AT = 20
_JSON = pa.schema({"json": pa.large_string()})


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    record_options.add_options(parser, can_annotate=False)
    add = parser.add_argument_group("output").add_argument
    add("--merged", metavar="FILE", help="also write one record for each entity")
    add(
        "--keep",
        metavar="RULES",
        help="whose values --merged takes: first, longest, shortest, max:FIELD or min:FIELD "
        "(default: the commonest)",
    )
    add = parser.add_argument_group("entities").add_argument
    add(
        "--threshold",
        type=float,
        default=0.5,
        metavar="P",
        help="the probability from which records are one (default: 0.5)",
    )
    add(
        "--block_on",
        action="extend",
        type=lambda names: names.split(","),
        default=[],
        metavar="COLUMNS",
        help="compare only where these agree",
    )
    add("--labels", metavar="FILE", help="known pairs, with the columns left, right and match")
    add("--previous", metavar="FILE", help="an earlier --output, whose entities keep their names")
    add("--model", metavar="FILE", help="use these weights in place of learning them")
    add("--save_model", metavar="FILE", help="write the weights, as JSON")
    add(
        "--gold",
        metavar="FILE",
        help="the right pairs or entities, to print precision, recall and F1",
    )
    options.add_report(parser)
    options.add_fields(parser, EVERY_FIELD)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    if arguments.keep and not arguments.merged:
        raise InputError("--keep chooses the values of merged records, so it needs --merged")
    names, has_several_files = _columns_of_input(arguments)
    for name in Preference(arguments.keep or "first").fields:
        if names and name not in ("id", *names):
            raise InputError(f"--keep: no column {name!r} among {', '.join(map(repr, names)):.200}")
    read = options.read_documents(
        arguments.input, arguments, fields=names, qualify_ids=has_several_files
    )
    given = {"records": pipeline | read}
    if arguments.previous:
        earlier = options.read_documents(
            [arguments.previous], arguments, text_field="entity", skip_bad_records=False
        )
        given["previous"] = pipeline | "ReadPrevious" >> earlier
    result = given | Resolve(
        arguments.threshold,
        columns=None if arguments.text_field == EVERY_FIELD else arguments.text_field,
        block_on=arguments.block_on,
        labels=arguments.labels or (),
        model=arguments.model,
        with_model=True,
        with_merged=bool(arguments.merged),
        keep=arguments.keep,
        with_findings=bool(arguments.report),
        gold=arguments.gold,
        gold_delimiter=arguments.delimiter,
        encoding=arguments.encoding,
    )
    if arguments.gold:
        attach(
            result["members"], options.say(result["score"], lambda found: describe_gold(found[0]))
        )
    write = WriteRecords(arguments.output, read, mirror=arguments.mirror, annotate=True)
    outputs = [write.output(result["members"])]
    if arguments.merged:
        outputs.append(merged_output(result["merged"], names, arguments.merged))
    if arguments.save_model:
        model = result["model"] | "AsPage" >> map_batches(
            lambda text: [Rows(pa.table([[text]], _JSON))]
        )
        outputs.append(
            Output(
                model,
                arguments.save_model,
                PAGE_FORMAT,
                ["json"],
                schema=_JSON,
                is_merged_alone=True,
            )
        )
    return [*outputs, *options.report_output(result, given["records"], arguments)]


def _columns_of_input(arguments: Arguments) -> tuple[list[str], bool]:
    """Gives the columns that the first files share, and whether there are several files."""
    reading = options.read_documents(arguments.input, arguments, text_field=EVERY_FIELD).reading
    files = find_documents(reading.locations, reading.options)
    readers = (format_of(file, reading.options) for file in files[:_FILES_LOOKED_AT])
    listed = list(filter(None, map(column_names, readers)))
    every = list({name.strip().casefold(): name for names in listed for name in names}.values())
    shared = [name for name in (listed or [[]])[0] if all(_has_once(each, name) for each in listed)]
    if listed and not shared:
        raise InputError("the input tables share no column; give their columns the same names")
    arguments.left_out = [name for name in every if find_field(shared, name) is None]
    return shared, len(files) > 1


def _has_once(names: list[str], name: str) -> bool:
    return find_field(names, name) not in (None, -1)


def summary_lines(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    if names := ", ".join(map(repr, arguments.left_out)):
        yield f"warning: left out the columns that not every table has exactly once: {names:.300}"
    if unblocked := statistics.get("without_block"):
        names = ", ".join(arguments.block_on)
        yield f"warning: {unblocked:,} records have nothing in {names}, and were compared with none"
    if arguments.previous:
        known, merges, splits = (
            statistics.get(name, 0) for name in ("previous_records", "merges", "splits")
        )
        yield f"against --previous: {known:,} records known, {merges:,} merges, {splits:,} splits"
