"""The small files that resolving reads: a table's header, labels, a model and gold entities."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.io.formats.pair_files import read_gold
from beam_ssj.io.formats.tables import read_table
from beam_ssj.io.storage.files import Location, find_files, open_file
from beam_ssj.native.arrays import flags
from beam_ssj.resolve.labels import Label
from beam_ssj.resolve.model import Model
from beam_ssj.rows import READY_TOKEN

_YES, _NO = ["1", "1.0", "true", "yes", "y"], ["0", "0.0", "false", "no", "n"]
_MOST_LABELS, _MOST_MODEL_BYTES = 1_000_000, 1 << 20
_NAMES_ENTITIES = re.compile("entity|cluster|group", re.I).search


def read_labels(location: Location, encoding: str) -> list[Label]:
    """Reads the columns left, right and match. A row with no answer yet is passed over."""
    labels: list[Label] = []
    for file in find_files([location]):
        expected = "labels have the columns left, right and match"
        for records, columns in read_table(file, ("left", "right", "match"), expected, encoding):
            left, right, answers = map(pc.utf8_trim_whitespace, columns)
            answers = pc.utf8_lower(answers)
            is_known = flags(pc.is_in(answers, pa.array(["", *_YES, *_NO], answers.type)))
            records.reject(np.flatnonzero(~is_known), "match must be yes or no, or 1 or 0")
            records.checked()
            rows = zip(left.to_pylist(), right.to_pylist(), answers.to_pylist(), strict=True)
            labels += [(one, other, answer in _YES) for one, other, answer in rows if answer]
            if len(labels) > _MOST_LABELS:
                raise InputError(f"{location.name}: holds more than {_MOST_LABELS:,} labels")
    return labels


def read_model(location: Location) -> Model:
    with open_file(find_files([location])[0]) as stream:
        text = stream.read(_MOST_MODEL_BYTES).decode("utf-8-sig", errors="replace")
    return Model.from_json(text, location.name)


def read_gold_links(
    location: Location, encoding: str, delimiter: str | None
) -> Iterator[tuple[pa.Table, bool]]:
    """Gives tables of left and right that belong together, and whether the right ones are ids.

    A file has pairs of ids or, under a header such as id,entity, the entity of each id. An entity
    gets a mark before it, so that it is no id. The column is_first tells what may be a header.
    """
    for file in find_files([location]):
        has_entities = False
        for left, right, is_first in read_gold(file, encoding, delimiter):
            if is_first.any():
                has_entities = bool(_NAMES_ENTITIES(right[0].as_py()))
            if has_entities:
                right = pc.utf8_replace_slice(right, 0, 0, READY_TOKEN)
            yield pa.table({"left": left, "right": right, "is_first": is_first}), not has_entities
