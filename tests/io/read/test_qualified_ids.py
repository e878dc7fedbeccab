"""Ids that several files use."""

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_ssj import ReadDocuments, WriteTable


def read(folder, second, **settings):
    (folder / "a.csv").write_text("id,text\n1,one\n2,two\n")
    (folder / "b.csv").write_text(f"id,text\n{second}")
    return ReadDocuments(["a.csv", "b.csv"], qualify_ids=True, **settings)


@pytest.mark.parametrize(
    ("second", "skip", "ids"),
    [
        ("3,three\n", False, ["1", "2", "3"]),
        ("2,again\n", False, ["a.csv:1", "a.csv:2", "b.csv:2"]),
        ("2,again\n,no id\n2,a third\n", True, ["a.csv:1", "a.csv:2", "b.csv:2"]),
    ],
)
def test_ids_get_their_files_name_only_if_files_share_one(pipeline, folder, second, skip, ids):
    with pipeline:
        documents = pipeline | read(folder, second, skip_bad_records=skip)
        assert_that(documents | "Ids" >> beam.Map(lambda row: row.id), equal_to(ids))


def test_an_id_may_still_not_repeat_within_a_file(pipeline, folder):
    with pytest.raises(Exception, match=r"the id 'b\.csv:2' is already used"), pipeline:
        _ = pipeline | read(folder, "2,again\n2,a third\n") | WriteTable("out.csv")
