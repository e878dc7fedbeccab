"""Collections of rows that fused steps hand on as whole batches.

Beam explodes a batch into rows wherever a step or a runner needs them, so nothing here depends
on fusion for its result.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import UnionType
from typing import Any, Self, Union, get_args, get_type_hints

import apache_beam as beam
import pyarrow as pa
from apache_beam.typehints.arrow_type_compatibility import arrow_schema_from_beam_schema
from apache_beam.typehints.batch import BatchConverter
from apache_beam.typehints.schemas import named_fields_from_element_type, named_fields_to_schema

from beam_ssj.fields.access import field_of
from beam_ssj.steps.mapping import map_batches
from beam_ssj.steps.metadata import attach, metadata_of
from beam_ssj.steps.packed import Packed
from beam_ssj.steps.transform import Step


@functools.cache
def arrow_schema(row_type: Any) -> pa.Schema:
    """Gives the columns of a schema row type, with 64-bit string offsets."""
    # Beam reads Optional[int], but takes int | None for an opaque type.
    fields = [
        (name, Union[get_args(hint)] if isinstance(hint, UnionType) else hint)  # noqa: UP007
        for name, hint in _fields_of(row_type)
    ]
    declared = arrow_schema_from_beam_schema(named_fields_to_schema(fields))
    return pa.schema((field.name, _widened(field.type)) for field in declared)


def _fields_of(row_type: Any) -> Any:
    if isinstance(row_type, type) and issubclass(row_type, tuple):
        return get_type_hints(row_type).items()
    return named_fields_from_element_type(row_type)


def _widened(column_type: pa.DataType) -> pa.DataType:
    if pa.types.is_list(column_type):
        return pa.large_list(_widened(column_type.value_type))
    large = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
    return large.get(column_type, column_type)


@dataclass(frozen=True)
class Rows:
    """A batch of schema rows: a table with a column of the same name for each field."""

    table: pa.Table

    @classmethod
    def from_rows(cls, rows: Sequence[Any], row_type: Any) -> Self:
        schema = arrow_schema(row_type)
        columns = {name: [field_of(row, name) for row in rows] for name in schema.names}
        return cls(pa.table(columns, schema))

    def rows(self, row_type: Any) -> Iterator[Any]:
        return map(row_type, *(self.table[name].to_pylist() for name in row_type._fields))

    def select(self, names: Sequence[str]) -> pa.Table:
        """Gives some of the columns. A subclass can do that without making the others."""
        return self.table.select(names)

    def loaded(self) -> Iterator[Self]:
        """Yields the batch with all its columns, which a subclass may have to read from files."""
        yield self

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @property
    def nbytes(self) -> int:
        return int(self.table.nbytes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.table,)


def whole_table(batches: Iterable[Rows]) -> pa.Table:
    return pa.concat_tables(batch.table for batch in batches).combine_chunks()


def user_type_of(rows: beam.PCollection) -> Any:
    """Gives the class of the rows, also where Beam has wrapped it in a schema."""
    return getattr(rows.element_type, "user_type", None) or rows.element_type


class _Converter(BatchConverter[Any, Any]):
    def produce_batch(self, elements: Sequence[Any]) -> Any:
        return self.batch_type.from_rows(elements, self.element_type)

    def explode_batch(self, batch: Any) -> Iterator[Any]:
        return iter(batch.rows(getattr(self.element_type, "user_type", self.element_type)))

    def get_length(self, batch: Any) -> int:
        return len(batch)

    def estimate_byte_size(self, batch: Any) -> int:
        return int(batch.nbytes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Converter) and self.batch_type is other.batch_type

    def __hash__(self) -> int:
        return hash(self.batch_type)


@BatchConverter.register(name="beam_ssj")
def _converter(element_type: type, batch_type: type) -> _Converter:
    if not getattr(batch_type, "__module__", "").startswith("beam_ssj."):
        raise TypeError("not a batch type of beam_ssj")
    return _Converter(batch_type, element_type)


class YieldsBatches(Step):
    """A step whose output is a collection of `row_type`, made `batch_type` at a time."""

    def __init__(self, row_type: type, batch_type: type = Rows) -> None:
        self.row_type, self.batch_type = row_type, batch_type

    def infer_output_type(self, _input_type: Any) -> type:
        return self.row_type

    def get_output_batch_type(self, _input_type: Any) -> type:
        return self.batch_type


def to_rows(row_type: type, batch_type: type = Rows) -> beam.ParDo:
    """Makes packed batches a collection of their rows."""
    return beam.ParDo(_UnpackFn(row_type, batch_type))


def to_single_rows(row_type: type) -> beam.ParDo:
    """Does the same without Beam's batches, which its direct runner lacks on a stream."""
    rows = beam.FlatMap(lambda batch: batch.rows(row_type))
    return rows.with_input_types(Any).with_output_types(row_type)


class _UnpackFn(YieldsBatches):
    @beam.DoFn.yields_batches
    def process(self, batch: Any) -> Any:
        if len(batch):
            yield batch


class _PackFn(Step):
    def __init__(self, batch_type: type) -> None:
        self._batch_type = batch_type

    def get_input_batch_type(self, _input_type: Any) -> type:
        return self._batch_type

    @beam.DoFn.yields_elements
    def process_batch(self, batch: Any) -> Any:
        yield batch


def _maker(rows: beam.PCollection, row_type: Any, batch_type: type) -> YieldsBatches | None:
    """Finds the step of ours that made the rows, if it made them in such batches."""
    step = getattr(rows.producer and rows.producer.transform, "fn", None)
    if not isinstance(step, YieldsBatches) or step.row_type != row_type:
        return None
    return step if issubclass(step.batch_type, batch_type) else None


def comes_in_batches(rows: beam.PCollection, row_type: Any, batch_type: type) -> bool:
    return _maker(rows, row_type, batch_type) is not None


def to_batches(
    rows: beam.PCollection,
    label: str,
    row_type: Any,
    batch_type: type = Rows,
    adapt: Callable[[Any], Any] = lambda row: row,
) -> beam.PCollection:
    """Makes packed batches of rows. `adapt` checks and converts those that we did not make."""
    maker = _maker(rows, row_type, batch_type)
    if isinstance(maker, _UnpackFn) and (batches := rows.producer.inputs[0]).element_type is Packed:
        # These are the batches from before they became rows, whether or not a runner fuses that.
        if maker.batch_type is not batch_type:
            batches = batches | f"Load{label}" >> map_batches(lambda batch: batch.loaded())
        return attach(batches, *metadata_of(rows, object))
    if not maker:
        # This also keeps rows that a user's DoFn yields from finish_bundle, which Beam would drop.
        check = beam.Map(adapt).with_input_types(Any).with_output_types(row_type)
        rows = rows | f"Check{label}" >> check
    if not rows.is_bounded:  # Each row has its own time, so Beam would batch none of them anyway.
        single = map_batches(lambda row: [batch_type.from_rows([row], row_type)])  # type: ignore[attr-defined]
        return rows | f"Pack{label}" >> single
    return rows | f"Pack{label}" >> beam.ParDo(_PackFn(batch_type)).with_output_types(Packed)
