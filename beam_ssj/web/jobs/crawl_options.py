"""Options that the crawl jobs share, each beside the code that turns it into a transform."""

import re
from argparse import ArgumentTypeError
from collections.abc import Iterable

import apache_beam as beam

from beam_ssj.cli.options import Arguments, Parser, add_files
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.read.paths import create_paths
from beam_ssj.io.storage.files import Location, locations_of
from beam_ssj.web.counting import AnchorCounting, PageChoice
from beam_ssj.web.formats.crawl import listed_files
from beam_ssj.web.rows import PageLinks
from beam_ssj.web.transforms.sum_by_key import Step, Totals
from beam_ssj.web.transforms.wat_anchors import WatAnchors
from beam_ssj.wiring.shuffle import flat_map

CRAWL_COUNTERS = (
    "files",
    "records",
    "pages",
    "links",
    "external_links",
    "other_records",
    "other_links",
    "bad_records",
    "unreadable_records",
    "bad_urls",
    "damaged_files",
)


def add_crawl(parser: Parser) -> None:
    add = add_files(parser, "of WAT, WARC or ARC files", required=False)
    add("--manifest", metavar="FILE", help="a listing of files, such as wat.paths.gz")
    add(
        "--base", metavar="URL", help="the folder, bucket or server that the listing's paths are in"
    )
    add(
        "--segment",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="read only these segments of the listing; may be repeated",
    )
    add = parser.add_argument_group("links").add_argument
    add("--private_domains", action="store_true", help="a.github.io and b.github.io are two sites")
    add("--skip_nofollow", action="store_true", help="leave out links with rel=nofollow")


def _input_paths(pipeline: beam.Pipeline, arguments: Arguments) -> beam.PCollection:
    """The locations of --input, and those that --manifest lists."""
    given = locations_of(arguments.input or [])
    if not arguments.manifest:
        if not given:
            raise InputError("--input or --manifest must be given; --help lists the options")
        if arguments.base or arguments.segment:
            raise InputError("--base and --segment are for --manifest")
        return create_paths(pipeline, given)
    if not arguments.base:
        raise InputError("--manifest needs --base: the folder or URL that its paths are in")
    manifest, base = locations_of([arguments.manifest, arguments.base])
    listed = flat_map(_listed, manifest, base, arguments.segment or [])
    return create_paths(pipeline, [*given, manifest]) | "ListPaths" >> listed


def _listed(
    path: Location, manifest: Location, base: Location, segments: list[str]
) -> Iterable[Location]:
    return listed_files(manifest, base, segments) if path == manifest else [path]


def read_crawl(
    pipeline: beam.Pipeline, arguments: Arguments, reader: type[WatAnchors] = WatAnchors
) -> beam.PCollection:
    return _input_paths(pipeline, arguments) | reader(
        private_domains=arguments.private_domains,
        skip_nofollow=arguments.skip_nofollow,
        skip_bad_records=arguments.skip_bad_records,
    )


def add_anchor_counting(parser: Parser) -> None:
    add = parser.add_argument_group("anchors").add_argument
    add("--min_count", type=positive, metavar="N", help="the least final count to write")
    add("--count", choices=("links", "hosts"), help="links (default), or distinct source hosts")
    add("--track_hosts", action="store_true", help="count for each source host")
    add("--by_target", action="store_true", help="count for each target URL")


def anchor_counting(arguments: Arguments) -> AnchorCounting:
    return AnchorCounting(
        arguments.track_hosts,
        arguments.by_target,
        arguments.count == "hosts",
        arguments.min_count or 1,
    )


def anchor_totals(counting: AnchorCounting, prepare: Step) -> Totals:
    return Totals(counting.row_type, prepare=prepare, together="anchor", finish=counting.finish)


def add_page_choice(parser: Parser) -> None:
    add = parser.add_argument_group("pages").add_argument
    add("--min_links", type=positive, metavar="N", help="the fewest external links (default: 6)")
    add("--url_pattern", type=_pattern, metavar="REGEX", help="to find in a page's path and query")


def page_choice(arguments: Arguments) -> PageChoice:
    return PageChoice(arguments.min_links or PageChoice.min_links, arguments.url_pattern)


def page_totals(choice: PageChoice) -> Totals:
    return Totals(PageLinks, prepare=choice.of_counts, function="max", together="url")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None
