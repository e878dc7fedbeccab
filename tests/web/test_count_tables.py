import random

import pyarrow as pa
import pytest

from beam_ssj.io.formats.table_formats import TABLE_FORMATS
from beam_ssj.io.storage.files import File
from beam_ssj.web.formats.count_tables import layout_of, read_counts


@pytest.mark.parametrize("kind", [*TABLE_FORMATS, "headerless"])
def test_random_counts_are_read_as_they_were_written(tmp_path, kind):
    rng, path = random.Random(kind), tmp_path / f"counts.{kind}"
    for _ in range(10):
        anchors = ["".join(rng.choices("a1\"',=-é😀\\", k=rng.randint(1, 4))) for _ in range(20)]
        counts = [rng.randrange(10 ** rng.randint(1, 18)) for _ in anchors]
        table = pa.table({"anchor": pa.array(anchors, pa.large_string()), "count": counts})
        with path.open("wb") as stream:
            if kind == "headerless":
                stream.write("".join(map("{}\t{}\n".format, anchors, counts)).encode())
            else:
                TABLE_FORMATS[kind].write(stream, table.schema, [table])
        file = File(path.name, str(path), path.stat().st_size)
        found = read_counts(file, layout_of(file), table.column_names)
        assert pa.concat_tables(found).to_pydict() == table.to_pydict()
