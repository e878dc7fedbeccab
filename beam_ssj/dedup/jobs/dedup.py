"""The job `dedup`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.dedup.transforms.deduplicate import subtract
from beam_ssj.dedup.transforms.removals import checked_keep, find_removals, removed_documents
from beam_ssj.errors import InputError
from beam_ssj.io.storage.files import find_files, locations_of
from beam_ssj.io.write.write_back import WriteBack
from beam_ssj.io.write.write_table import Output
from beam_ssj.matching.jobs import join_options
from beam_ssj.wiring.batches import Rows

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "kept", "removed")

remarks, reworded = join_options.remarks, join_options.reworded


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser, formats=())
    add = parser.add_argument_group("duplicates").add_argument
    add("--keep", default="first", metavar="RULE", help="first (default), longest or max:FIELD")
    add("--removed", metavar="FILE", help="list what went: id, kept_id and similarity")
    join_options.add_options(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    keep = checked_keep(arguments.keep)
    if arguments.right and keep != "first":
        raise InputError("--keep has no use with --right, which removes every match")
    read = options.read_documents(arguments.input, arguments)
    if keep.startswith("max:"):
        read._also_read(keep[4:])
    write_back = WriteBack(find_files(locations_of(arguments.input)), read._options)
    write_back.check_output_name(arguments.output)
    found = join_options.build(pipeline, arguments, "Duplicates", read)
    removals = find_removals(found.batches[0], found.matched, keep)
    # Only places wait for the verdict. The records that stay are read again as they are written.
    kept = subtract(found.batches[0], removals, _places, write_back.selections)
    outputs = [write_back.output(kept, arguments.output)]
    if arguments.removed:
        tokenizer, similarity = options.tokenize(arguments)._settings, found.matched.similarity
        removed = removed_documents(removals, found.batches, tokenizer, similarity)
        outputs.append(Output(removed, arguments.removed))
    return outputs + found.side_outputs


def _places(documents: Rows) -> Rows:
    return Rows(documents.table.select(["place"]), documents.origin)
