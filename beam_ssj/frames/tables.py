"""A user's table as documents, and the way back from their ids to the user's own."""

import contextlib
import secrets
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_ssj.dedup.keep import Keep, Preference, best_first
from beam_ssj.errors import InputError, repeated_id
from beam_ssj.fields.access import FIELD_PREFIX, find_field
from beam_ssj.fields.groups import Groups
from beam_ssj.fields.marked_text import viewed
from beam_ssj.frames.columns import BadRows, Field, every_field, field_named, fields_named
from beam_ssj.frames.kinds import Column, as_list, frame_of
from beam_ssj.io.formats.base import joined_fields
from beam_ssj.io.formats.columns import EVERY_FIELD
from beam_ssj.io.read.rereading import sizes_of
from beam_ssj.native.arrays import Array, flags, single_chunk
from beam_ssj.rows import BadRecord
from beam_ssj.steps.documents import TEXT_SIZES

Name: TypeAlias = str | int | Callable[[Any], Any]
Names: TypeAlias = Name | Sequence[Name]


class Table:
    """Reads the id and the text of each row, and any further fields that a transform needs.

    Without `identifier` the ids are the labels of a pandas index, or else the rows' positions.
    """

    def __init__(self, data: Any, text: Names | None, identifier: Name | None) -> None:
        self.frame = frame = frame_of(data)
        self._bad: BadRows = {}
        self._ignores_index = False
        if identifier is None and text == EVERY_FIELD:
            has_ids = find_field(list(map(str, frame.names)), "id") is not None
            identifier = "id" if has_ids and not frame.is_series else None
        self.identifier = identifier
        id_field = None if identifier is None else field_named(frame, identifier)
        self._own_ids, self.ids = self._read_ids(id_field)
        self.has_lasting_ids = bool(id_field or (frame.index_levels() and not self._ignores_index))
        if text == EVERY_FIELD:
            self.text_fields = list(every_field(frame, id_field))
            if not self.text_fields:
                raise InputError("the table has no column of text but its id")
        elif text is None and frame.is_series:
            self.text_fields = [Field(str(frame.names[0]), frame.column(0), at=0)]
        else:
            self.text_fields = fields_named(frame, "text" if text is None else text)
        marks_lists = text != EVERY_FIELD or frame.is_series
        self.parts = [each.texts(self._bad, marks_lists).fill_null("") for each in self.text_fields]
        self.texts = joined_fields(self.parts)
        self._further = {TEXT_SIZES: sizes_of(self.parts)} if len(self.parts) > 1 else {}

    @classmethod
    def beside(
        cls,
        data: Any,
        own: tuple[Names | None, Name | None],
        first: tuple[Names | None, Name | None],
    ) -> Self:
        """Reads a second table, whose text and id are by default named as the first one's are."""
        frame = frame_of(data)
        text, identifier = (
            theirs if ours is None and not frame.is_series else ours
            for ours, theirs in zip(own, first, strict=True)
        )
        return cls(frame, text, identifier)  # type: ignore[arg-type]

    def _read_ids(self, field: Field | None) -> tuple[Column, pa.Array]:
        """Gives the ids as the user has them, and as text."""
        if field is not None:
            texts = field.texts(self._bad, marks_lists=False)
            for row in np.flatnonzero(flags(pc.equal(texts.fill_null(""), ""))).tolist():
                self._bad.setdefault(row, "the id is empty")
            own = as_list(texts) if field.path else field.column
            if (again := _first_repeat(texts, self._bad)) is not None:
                raise repeated_id(as_list(own[again : again + 1])[0])
            return own, texts
        if (index := self.frame.index()) is not None:
            labels = list(map(str, index)) if isinstance(index, list) else index
            texts = Field("index", labels).texts(self._bad)
            if not texts.null_count and _first_repeat(texts, {}) is None:
                return index, texts
            self._ignores_index = True
        positions = pa.array(np.arange(len(self.frame)))
        return positions, positions.cast(pa.large_string())

    def carry(self, *names: str) -> None:
        """Adds these fields to the documents, as a reader's `fields` does."""
        for name in names:
            if FIELD_PREFIX + name not in self._further:
                self.add(name, field_named(self.frame, name).texts(self._bad))

    def add(self, name: str, texts: pa.Array) -> None:
        self._further[FIELD_PREFIX + name] = texts

    def carry_keep(self, keep: Keep) -> list[str]:
        """Carries what the rules need. A function is applied here, and becomes a field of ranks."""
        rules = Preference(keep).rules
        for number, rule in enumerate(rules):
            if callable(rule):
                ranks = best_first(list(map(rule, self.frame.rows())), largest=True)
                self.add(f"rank {number}", pa.array(ranks).cast(pa.large_string()))
                rules[number] = f"min:rank {number}"
        self.carry(*Preference(rules).fields)
        return rules

    def carry_groups(self, group_by: Names | None) -> list[str] | None:
        """Carries each column or function of `group_by`, and gives the names of those fields."""
        if group_by is None:
            return None
        listed = group_by if isinstance(group_by, list | tuple) else [group_by]
        # A function may give a tuple or a date, which only a group key can spell.
        keys = [Groups.of(each).key if callable(each) else each for each in listed]
        fields = [field for key in keys for field in fields_named(self.frame, key)]
        names = [f"group {number}" for number in range(len(fields))]
        for name, field in zip(names, fields, strict=True):
            self.add(name, field.texts(self._bad))
        return names

    def avoid_stored_ids(self) -> str:
        """Puts a prefix before ids that mean nothing outside this call, and returns it."""
        prefix = "" if self.has_lasting_ids else f"{secrets.token_hex(6)} "
        self.ids = pc.utf8_replace_slice(self.ids, 0, 0, prefix)
        return prefix

    def documents(self, skips_bad_rows: bool) -> pa.Table:
        """Gives the columns id, text and record_position, and the further fields."""
        rows = np.arange(len(self.ids))
        columns = {"id": self.ids, "text": self.texts, "record_position": rows}
        table = pa.table(columns | self._further)
        if not self._bad:
            return table
        if not skips_bad_rows:
            raise InputError(f"row {min(self._bad)}: {self._bad[min(self._bad)]}")
        return table.filter(~np.isin(rows, list(self._bad)))

    def errors(self, source: str) -> list[BadRecord]:
        return [BadRecord(source, row, cause) for row, cause in sorted(self._bad.items())]

    def rows_of(self, ids: pa.ChunkedArray) -> Array:
        """Finds the position of each id."""
        usable = self.ids
        if self._bad:  # A bad row may have the id of a good one.
            usable = pc.if_else(np.isin(np.arange(len(usable)), list(self._bad)), None, usable)
        return np.asarray(pc.index_in(ids.cast(pa.large_string()), usable), np.int64)

    def own_ids(self, ids: pa.ChunkedArray) -> Column:
        if self._ignores_index:
            message = "the index has repeated or missing labels, so the ids are the rows' positions"
            warnings.warn(message, stacklevel=4)
        return own_values(ids, self.ids, self._own_ids)

    def texts_of(self, ids: pa.ChunkedArray) -> pa.Array:
        return viewed(single_chunk(self.texts.take(self.rows_of(ids))), "text")

    def only(self, ids: pa.ChunkedArray) -> Any:
        """Gives the user's own table with the rows of these ids."""
        return self.frame.take(np.sort(self.rows_of(ids)))


def sides(
    left: Any,
    text: Names | None,
    identifier: Name | None,
    right: Any,
    right_text: Names | None,
    right_id: Name | None,
    usual_text: str | None = None,
) -> dict[str, Table]:
    """Reads the table "left" and, if one is given, the table "right"."""
    text = usual_text if text is None else text
    tables = {"left": Table(left, text, identifier)}
    if right is not None:
        tables["right"] = Table.beside(right, (right_text, right_id), (text, identifier))
    elif right_text is not None or right_id is not None:
        raise InputError("right_id and right_text have no use with one table")
    return tables


def carry_groups(tables: Mapping[str, Table], group_by: Names | None) -> list[str] | None:
    """Does what `Table.carry_groups` does for each side. Their fields get the same names."""
    names = [table.carry_groups(group_by) for table in tables.values()]
    return names[0]


def _first_repeat(ids: pa.Array, bad: BadRows) -> int | None:
    rows = np.delete(np.arange(len(ids)), list(bad))
    some = ids.take(rows) if bad else ids
    repeats = rows[np.asarray(pc.index_in(some, some)) != np.arange(len(some))]
    return int(repeats[0]) if len(repeats) else None


def own_values(found: pa.ChunkedArray, texts: pa.Array, values: Column) -> Column:
    """Turns the texts of a column's values back into those values.

    If some of them came from elsewhere, all are given the column's type if they fit it.
    """
    rows = pc.index_in(found.cast(pa.large_string()), texts, skip_nulls=True)
    if rows.null_count > found.null_count:
        with contextlib.suppress(pa.ArrowException):
            return found if isinstance(values, list) else found.cast(values.type)
        return found
    if isinstance(values, list):
        return [None if row is None else values[row] for row in rows.to_pylist()]
    return values.take(rows)
