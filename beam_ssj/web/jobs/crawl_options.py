"""Options that the crawl jobs share, each beside the code that turns it into a transform."""

from collections.abc import Callable

import apache_beam as beam

from beam_ssj.cli.options import Arguments, Parser, add_files, table_output
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.io.read.paths import create_paths
from beam_ssj.io.storage.files import locations_of
from beam_ssj.io.write.write_table import Output
from beam_ssj.steps.shuffle import merged
from beam_ssj.web.transforms.counts import MIN_LINKS, TARGET_FIELDS, CountAnchors, CountLinks
from beam_ssj.web.transforms.read_crawl import ReadManifest, WatAnchors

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
    add_private_domains(add)
    add("--skip_nofollow", action="store_true", help="leave out links with rel=nofollow")


def add_private_domains(add: Callable[..., object]) -> None:
    add("--private_domains", action="store_true", help="a.github.io and b.github.io are two sites")


def _input_paths(pipeline: beam.Pipeline, arguments: Arguments) -> beam.PCollection:
    """Returns the locations of --input, and those that --manifest lists."""
    if not arguments.manifest:
        if not arguments.input:
            raise InputError("--input or --manifest must be given; --help lists the options")
        if arguments.base or arguments.segment:
            raise InputError("--base and --segment are for --manifest")
    elif not arguments.base:
        raise InputError("--manifest needs --base: the folder or URL that its paths are in")
    paths = []
    if arguments.input:
        paths.append(create_paths(pipeline, locations_of(arguments.input)))
    if arguments.manifest:
        create = beam.ptransform_fn(
            lambda begin: create_paths(begin, locations_of(arguments.manifest))
        )()
        listed = ReadManifest(arguments.base, segments=arguments.segment or ())
        paths.append(pipeline | "Manifest" >> create | listed)
    return merged(paths, "AllPaths")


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
    add("--by_target", action="store_true", help="count for each target")
    add("--level", choices=TARGET_FIELDS, help="what a target is (default: url)")
    add("--top_k", type=positive, metavar="N", help="keep each target's N commonest anchors")


def count_anchors(arguments: Arguments) -> CountAnchors:
    return CountAnchors(
        count=arguments.count or "links",
        track_hosts=arguments.track_hosts,
        by_target=arguments.by_target,
        level=arguments.level,
        top_k=arguments.top_k,
        min_count=arguments.min_count or 1,
        private_domains=arguments.private_domains,
    )


def anchor_output(rows: beam.PCollection, arguments: Arguments) -> Output:
    """The commonest anchors come first: of all, or with --top_k of each target."""
    target = TARGET_FIELDS[arguments.level or "url"][:1] if arguments.top_k else ()
    return table_output(rows | count_anchors(arguments), arguments, *target, "-count")


def add_page_choice(parser: Parser) -> None:
    add = parser.add_argument_group("pages").add_argument
    add("--min_links", type=positive, metavar="N", help="the fewest external links (default: 6)")
    add("--url_pattern", metavar="REGEX", help="to find in a page's path and query")


def count_links(arguments: Arguments) -> CountLinks:
    return CountLinks(min_links=arguments.min_links or MIN_LINKS, url_pattern=arguments.url_pattern)
