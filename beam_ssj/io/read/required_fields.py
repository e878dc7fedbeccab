"""Refuses a field that no record of a reader has, such as a misspelt one in JSON."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import pyarrow.compute as pc

from beam_ssj.errors import InputError
from beam_ssj.fields.access import FIELD_PREFIX
from beam_ssj.steps.batches import Rows
from beam_ssj.steps.mapping import SideInput, map_batches, run_once
from beam_ssj.steps.metadata import Upstream


def field_check(
    batches: beam.PCollection, fields: tuple[str, ...], argument: str, label: str = ""
) -> Upstream:
    """Fails the pipeline if one of the fields, which `argument` names, is empty in all batches."""

    def present(rows: Rows) -> Iterator[set[str]]:
        yield {name for name in fields if pc.max(rows.table[FIELD_PREFIX + name]).as_py()}

    def check(found: list[set[str]]) -> list[Any]:
        for name in sorted(set(fields).difference(*found)) if found else ():
            raise InputError(f"no record has the field {name!r}, which {argument} names")
        return []

    found = SideInput(batches | f"FieldsOf-{argument}{label}" >> map_batches(present))
    return Upstream(checks=[run_once(batches.pipeline, f"Require-{argument}{label}", check, found)])
