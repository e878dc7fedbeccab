"""The public transforms with Beam YAML's `error_handling`, as in `beam_ssj.beam_yaml.Tokenize`."""

import inspect
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from apache_beam.typehints.row_type import RowTypeConstraint

import beam_ssj
from beam_ssj.errors import InputError
from beam_ssj.rows import BadRecord
from beam_ssj.steps.own_rows import failed_rows
from beam_ssj.steps.shuffle import merged

_PLACE = RowTypeConstraint.from_fields(list(BadRecord.__annotations__.items())[:2])


def has_errors(transform: type) -> bool:
    return "with_errors" in inspect.signature(transform.__init__).parameters  # type: ignore[misc]


def __getattr__(name: str) -> type:
    base = getattr(beam_ssj, name, None)
    if not (isinstance(base, type) and has_errors(base)):
        raise AttributeError(name)
    return type(name, (_ErrorHandling, base), {"__doc__": base.__doc__, "__module__": __name__})


class _ErrorHandling(beam.PTransform):
    """Gives errors as Beam's own transforms do: rows of `element`, `msg` and `stack`."""

    def __init__(self, error_handling: Mapping[str, Any] | None = None, **config: Any) -> None:
        if error_handling is not None and set(error_handling) != {"output"}:
            raise InputError(f"error_handling takes only output, not {dict(error_handling)!r:.80}")
        if error_handling:
            config["with_errors"] = True
        super().__init__(**config)
        self._error_output = error_handling and error_handling["output"]

    def expand(self, given: Any) -> Any:
        outputs = super().expand(given)
        if not self._error_output:
            return outputs
        errors = _as_beams_errors(outputs.pop("errors"))
        if self._error_output in outputs:
            raise InputError(f"error_handling needs another output than {self._error_output!r}")
        return {**outputs, self._error_output: errors}


def _as_beams_errors(errors: beam.PCollection) -> beam.PCollection:
    """The element is the whole row that failed or, for a reader, where the record stands."""
    if not (parts := failed_rows(errors)):
        return errors | "AsErrorRows" >> beam.Map(_of_record).with_output_types(_error_type(_PLACE))
    first, *others = (each.element_type.tuple_types[0] for each in parts)
    row_type = first if all(other == first for other in others) else Any
    as_row = beam.MapTuple(lambda row, cause, stack: beam.Row(element=row, msg=cause, stack=stack))
    if len(parts) > 1:  # Their windows may differ.
        into = beam.WindowInto(beam.window.GlobalWindows())
        parts = [part | f"FailedRows{number}" >> into for number, part in enumerate(parts)]
    return merged(parts, "Failed") | "AsErrorRows" >> as_row.with_output_types(
        _error_type(row_type)
    )


def _error_type(element: Any) -> Any:
    return RowTypeConstraint.from_fields([("element", element), ("msg", str), ("stack", str)])


def _of_record(record: BadRecord) -> beam.Row:
    place = beam.Row(source=record.source, position=record.position)
    return beam.Row(element=place, msg=record.cause, stack="")
