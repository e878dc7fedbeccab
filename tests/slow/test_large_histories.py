import pyarrow.parquet as pq
import pytest
from wiki_dumps import texts_in

from beam_ssj.io.storage.files import File, open_file


@pytest.mark.parametrize(
    ("name", "count", "largest_share"),
    [
        ("wikidata-wikibrain-testDump.xml.bz2", 414, 1),
        ("chwiki-latest-pages-meta-history.xml.7z", 13_598, 1),
        ("wikiwho-large.xml.lzma", 15_180, 0.01),
    ],
)
def test_round_trip(run, folder, data, name, count, largest_share):
    path = data / "wiki" / name
    run("revisions", "--input", path, "--output", "d.parquet", "--split_size", "1M")
    run("reconstruct", "--input", "d.parquet", "--output", "t/", "--output_format", "parquet")
    rebuilt, size = {}, 0
    for part in folder.glob("t/part-*"):
        for batch in pq.ParquetFile(part).iter_batches(100):
            for row in batch.to_pylist():
                rebuilt[row["revision_id"]] = hash(row["text"])
                size += row["length"] or 0
    with open_file(File(name, str(path), 1)) as stream:
        assert rebuilt == {number: hash(text) for number, text in texts_in(stream)}
    assert len(rebuilt) == count
    assert (folder / "d.parquet").stat().st_size < largest_share * size
