"""Lists and chats give one text, whether they come from JSON, Parquet or a user's own rows."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from io_reading import read, rows_of, source_splits

from beam_ssj import InputError
from beam_ssj.fields.access import with_field
from beam_ssj.fields.marked_text import viewed, viewed_text
from beam_ssj.rows import READY_TOKEN
from beam_ssj.steps.own_rows import RowFields


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def chat(*contents, roles=("system", "user", "assistant")):
    return [{"role": role, "content": each} for role, each in zip(roles, contents, strict=False)]


def from_json(folder, row, names):
    ((_, text, _),), bad = read(folder, "a.jsonl", json.dumps(row), text_fields=names)
    assert not bad
    return text


def from_parquet(_, row, names):
    pq.write_table(pa.Table.from_pylist([row]), "a.parquet")
    ((_, text, _),), bad = rows_of(source_splits("a.parquet", text_fields=names))
    assert not bad
    return text


def from_own_row(_, row, names):
    return RowFields(text=",".join(names)).document({"id": 1, **row}).text


SHARE_GPT = [{"from": "system", "value": "Be brief."}, {"from": "human", "value": "Hi"}]
STAFF = [{"role": "developer", "name": "Ada"}, {"role": "system", "name": "Bo"}]


@pytest.mark.parametrize("source", [from_json, from_parquet, from_own_row])
@pytest.mark.parametrize(
    ("row", "names", "text", "content"),
    [
        ({"q": "Why?", "c": ["a b", "c"]}, "q,c", "Why? a b c", "Why? a b c"),
        ({"c": [["a", "b"], ["c"]]}, "c", "a b c", "a b c"),
        ({"c": {"text": ["a", "b"], "label": ["A", "B"]}}, "c.text", "a b", "a b"),
        ({"m": chat("Be brief.", "Hi", "Yes")}, "m.content", "Be brief. Hi Yes", "Hi Yes"),
        ({"m": chat("Be brief.", "Hi", "Yes")}, "m", "Be brief. Hi Yes", "Hi Yes"),
        ({"m": chat(parts("Be", "brief."), parts("Hi"))}, "m.content", "Be brief. Hi", "Hi"),
        ({"m": chat(parts("Be brief."), parts("Hi"))}, "m.content.text", "Be brief. Hi", "Hi"),
        ({"m": chat("Be brief.", "Hi"), "t": "T"}, "t,m.content", "T Be brief. Hi", "T Hi"),
        ({"m": chat("Be brief.")}, "m.content", "Be brief.", ""),
        ({"m": SHARE_GPT}, "m.value", "Be brief. Hi", "Hi"),
        ({"m": STAFF}, "m.name", "Ada Bo", "Ada Bo"),
    ],
)
def test_what_jobs_see(folder, source, row, names, text, content):
    marked = source(folder, row, tuple(names.split(",")))
    assert (viewed_text(marked, "text"), viewed_text(marked, "content")) == (text, content)


@pytest.mark.parametrize("source", [from_json, from_parquet])
def test_every_field_leaves_out_the_system_message_too(folder, source):
    marked = source(folder, {"m": chat("Be brief.", "Hi")}, ("*",))
    assert "brief" in viewed_text(marked, "text")
    assert "brief" not in viewed_text(marked, "content")


def test_a_content_is_a_string_or_parts_in_one_chat(folder):
    row = {"m": chat("Be brief.", [*parts("Hi"), image("a.png"), *parts("there")], None)}
    assert viewed_text(from_json(folder, row, ("m.content",)), "text") == "Be brief. Hi there"


def test_an_image_is_one_word_that_tells_chats_apart(folder):
    seen = {
        url: {
            viewed_text(source(folder, row, ("m.content",)), "content")
            for row in [{"m": chat([image(url), *parts("Who?")], roles=["user"])}]
            for source in (from_json, from_parquet, from_own_row)
        }
        for url in ("data:image/png;base64," + "AA/" * 999, "b.png")
    }
    ((first,), (second,)) = seen.values()
    assert first != second
    assert first.split()[1:] == second.split()[1:] == ["Who?"]


def test_only_a_join_keeps_the_items_of_a_list_as_tokens():
    rows = [{"id": 1, "text": each} for each in (np.array(["a b", "c"]), [], "\ufffd")]
    texts = pa.array([RowFields().document(row).text for row in rows], pa.large_string())
    assert viewed(texts, "content").to_pylist() == ["a b c", "", "\ufffd"]
    assert viewed(texts, "tokens") == viewed(texts, "content", keeps_lists=True) == texts
    assert texts[0].as_py() == f"{READY_TOKEN}a b{READY_TOKEN}c"


def test_a_tokenizer_of_the_users_gets_a_list_as_text():
    document = RowFields(split=str.split).document((1, ["a b", "c"]))
    assert document.text.split(READY_TOKEN)[1:] == ["a", "b", "c"]


def test_a_changed_list_goes_back_as_a_list_and_a_nested_text_is_refused():
    assert with_field({"t": ["a", "b"]}, "t", f"{READY_TOKEN}a{READY_TOKEN}") == {"t": ["a", ""]}
    with pytest.raises(InputError, match="cannot be changed"):
        with_field({"m": {"t": "a"}}, "m.t", "b")
