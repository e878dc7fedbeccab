import apache_beam as beam
from apache_beam.testing.util import assert_that, equal_to
from crawls import DATE, response, wat, zipped

from beam_ssj import Link, ReadDocuments, ReadManifest, WatAnchors, WatPages


def test_each_external_link_of_each_file_is_a_row(pipeline, folder):
    links = ("//b.org/x", " The  B", "nofollow"), ("/own", "Own")
    (folder / "a.wat.gz").write_bytes(
        zipped(wat("http://a.com/", *links), wat("http://a.com/", *links, kind="request"))
    )
    (folder / "c.warc").write_bytes(response("https://c.net/", b"<a href=//a.com></a>"))
    rows = pipeline | beam.Create(["*.gz", folder / "a.wat.gz", "c.warc"]) | WatAnchors()
    expected = [
        Link("http://a.com/", "a.com", "http://b.org/x", "b.org", "the b", True, "2020"),
        Link("https://c.net/", "c.net", "https://a.com/", "a.com", "", False, DATE),
    ]
    assert_that(rows, equal_to(expected))
    pipeline.run()


def test_a_wet_file_of_one_gzip_member_is_read(pipeline, data):
    documents = pipeline | ReadDocuments(data / "web" / "cc2016-onemember.wet.gz")
    assert_that(documents | beam.combiners.Count.Globally(), equal_to([25]))
    pipeline.run()


def test_with_errors_damage_is_a_row_and_ends_nothing(pipeline, folder):
    pages = [wat("http://a.com/", ("//b.org", "b"), ("http://[", "bad")), wat("http://c.com/")]
    (folder / "cut.wat").write_bytes(b"".join(pages)[:-30])
    (folder / "paths").write_text("cut.wat\n")
    paths = pipeline | beam.Create(["paths"]) | ReadManifest(folder)
    read, by_page = paths | WatAnchors(with_errors=True), paths | WatPages(with_errors=True)
    assert_that(read.links | beam.Map(lambda link: link.anchor), equal_to(["b"]), "links")
    assert_that(by_page.pages, equal_to([("http://a.com/", 1)]), "pages")
    errors = read.errors | beam.Map(lambda bad: (bad.position, bad.cause[:9]))
    assert_that(errors, equal_to([(0, "a link's "), (len(pages[0]), "truncated")]), "errors")
    pipeline.run()
