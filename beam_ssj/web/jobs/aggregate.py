"""The job `aggregate`."""

from collections.abc import Sequence
from itertools import chain

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.errors import InputError
from beam_ssj.io.read.paths import create_paths
from beam_ssj.io.storage.files import find_files, locations_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.web.formats.count_tables import layout_of
from beam_ssj.web.jobs import crawl_options, graph_options
from beam_ssj.web.rows import Edge, PageLinks
from beam_ssj.web.transforms.counts import TARGET_FIELDS
from beam_ssj.web.transforms.read_counts import ReadCounts

COUNTERS = ("files", "input_rows", "bad_records", "rows")

# The flags that go with each job's outputs.
_FLAGS = {
    "anchors": ("min_count", "count", "track_hosts", "top_k", "by_target", "level"),
    "links": ("min_links", "url_pattern"),
    "edges": ("vertices", "by_target", "level"),
}


def add_options(parser: Parser) -> None:
    add = options.add_files(parser, "of outputs of anchors, of links or of edges")
    crawl_options.add_private_domains(add)
    options.add_output(parser)
    crawl_options.add_anchor_counting(parser)
    crawl_options.add_page_choice(parser)
    graph_options.add_vertices(parser)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    def read(columns: Sequence[str]) -> beam.PCollection:
        paths = create_paths(pipeline, locations_of(arguments.input))
        return paths | ReadCounts(columns, skip_bad_records=arguments.skip_bad_records)

    job = _job_to_merge(arguments)
    if job == "edges":
        # Domains are valid hosts, so a graph keeps its level unless a coarser one is asked for.
        return graph_options.graph_outputs(read(Edge._fields), arguments.level or "host", arguments)
    if job == "links":
        pages = read(PageLinks._fields) | crawl_options.count_links(arguments)
        return [options.table_output(pages, arguments, "-external_links")]
    columns = crawl_options.count_anchors(arguments).columns
    if arguments.level:
        usable, stored = TARGET_FIELDS[arguments.level], _first_header(arguments)
        target = next((name for name in usable if name in stored), usable[-1])
        columns = tuple(target if name == usable[0] else name for name in columns)
    return [crawl_options.anchor_output(read(columns), arguments)]


def _job_to_merge(arguments: Arguments) -> str:
    """The output's columns are part of the pipeline, so the flags or a first header decide."""
    jobs, deciding = list(_FLAGS), ""
    for flag in dict.fromkeys(chain.from_iterable(_FLAGS.values())):
        if getattr(arguments, flag):
            fitting = [job for job in _FLAGS if flag in _FLAGS[job]]
            if set(jobs).isdisjoint(fitting):
                raise InputError(f"--{deciding} is for {jobs[0]}, and --{flag} for {fitting[0]}")
            jobs, deciding = [job for job in jobs if job in fitting], deciding or flag
    if len(jobs) == 1:
        return jobs[0]
    stored = _first_header(arguments)
    job = "links" if "url" in stored else "anchors"
    job = "edges" if "weight" in stored and {"anchor", "url"}.isdisjoint(stored) else job
    return job if job in jobs else jobs[0]


def _first_header(arguments: Arguments) -> tuple[str, ...]:
    layouts = map(layout_of, find_files(locations_of(arguments.input)))
    return next((layout.columns for layout in layouts if layout.has_counts), ())
