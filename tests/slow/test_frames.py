"""One call on a table, for each library whose tables are taken."""

import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from beam_ssj import InputError, drop_duplicates, find_clusters, find_pairs

COLUMNS = {
    "key": [30, 20, 10, 40],
    "body": ["one two three", "something else", "One, two, three!", None],
    "stars": [1, 2, 3, 4],
}
# How to make each kind of table, and how to get its columns.
KINDS = {
    "pandas": (pd.DataFrame, lambda table: table.to_dict("list")),
    "polars": (pl.DataFrame, lambda table: table.to_dict(as_series=False)),
    "arrow": (pa.table, pa.Table.to_pydict),
    "datasets": (datasets.Dataset.from_dict, datasets.Dataset.to_dict),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_its_own_kind(kind):
    make, columns_of = KINDS[kind]
    table = make(COLUMNS)
    pairs = find_pairs(table, 0.8, text="body", id="key")
    clusters = find_clusters(table, 0.8, text="body")
    kept = drop_duplicates(table, 0.8, text="body", keep="max:stars")
    assert {type(pairs), type(clusters), type(kept)} == {type(table)}
    assert (columns_of(pairs)["left"], columns_of(pairs)["right"]) == ([10], [30])
    assert columns_of(clusters) == {"id": [0, 2], "cluster": [0, 0], "size": [2, 2]}
    assert (list(columns_of(kept)), columns_of(kept)["key"]) == (list(COLUMNS), [20, 10, 40])


def test_a_list_of_strings():
    texts = COLUMNS["body"]
    assert find_pairs(texts).select(["left", "right"]).to_pylist() == [{"left": 0, "right": 2}]
    assert drop_duplicates(texts) == [texts[0], texts[1], None]
    assert drop_duplicates(texts, keep=lambda text: len(text or "")) == texts[1:]


def test_nothing_in_gives_nothing_out():
    assert drop_duplicates([]) == []
    assert find_pairs([]).num_rows == find_clusters(["alone"]).num_rows == 0


def test_a_frame_keeps_its_index_and_a_dataset_its_selection():
    frame = pd.DataFrame(COLUMNS, index=list("wxyz"))
    assert list(drop_duplicates(frame, text="body").index) == list("wxz")
    turned = datasets.Dataset.from_dict(COLUMNS).select([2, 1, 0])
    assert list(drop_duplicates(turned, text="body")["key"]) == [10, 20]


@pytest.mark.parametrize(
    ("data", "settings", "cause"),
    [
        (pa.table(COLUMNS), {}, "no column 'text'; the columns are key, body, stars"),
        (pa.table({"text": ["a", "b"], "n": [1, 1]}), {"id": "n"}, "two documents have the id 1"),
        ("one string", {}, "give a list of strings"),
        ([1, 2], {}, "the texts must be strings"),
    ],
)
def test_what_is_refused(data, settings, cause):
    with pytest.raises(InputError, match=cause):
        find_pairs(data, **settings)
