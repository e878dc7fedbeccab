"""Changes to the types of an Arrow schema, however deep they are nested."""

from collections.abc import Callable

import pyarrow as pa

_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def without_views(schema: pa.Schema) -> pa.Schema:
    """Arrow cannot yet pick rows of its view types. Parquet stores both forms alike."""
    return with_types(schema, _without_view)


def _without_view(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):  # Polars writes its categories so.
        return pa.dictionary(kind.index_type, _without_view(kind.value_type), kind.ordered)
    return _WITHOUT_VIEWS.get(kind, kind)


def with_types(schema: pa.Schema, change: Callable[[pa.DataType], pa.DataType]) -> pa.Schema:
    def changed(field: pa.Field) -> pa.Field:
        is_leaf = not (pa.types.is_nested(field.type) or isinstance(field.type, pa.ExtensionType))
        return field.with_type(change(field.type)) if is_leaf else field

    return pa.schema([_rebuilt(field, changed) for field in schema], schema.metadata)


def all_nullable(schema: pa.Schema) -> pa.Schema:
    fields = [_rebuilt(field, lambda each: each.with_nullable(True)) for field in schema]
    return pa.schema(fields, schema.metadata)


def _rebuilt(field: pa.Field, change: Callable[[pa.Field], pa.Field]) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct([_rebuilt(each, change) for each in kind])
    elif pa.types.is_map(kind):
        key = _rebuilt(kind.key_field, change).with_nullable(False)
        kind = pa.map_(key, _rebuilt(kind.item_field, change), kind.keys_sorted)
    elif pa.types.is_large_list(kind):
        kind = pa.large_list(_rebuilt(kind.value_field, change))
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_rebuilt(kind.value_field, change), getattr(kind, "list_size", -1))
    return change(field.with_type(kind))
