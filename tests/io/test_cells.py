"""What a cell means, apart from its spelling."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from beam_ssj.io.formats.cells import canonical_values, cell_text, clean_cell, clean_cells

CLEANED = {
    **dict.fromkeys(["NULL", " null ", "N/A", "#N/A", r"\N", "NaN", "nan", "NA", "None", ""], ""),
    **{kept: kept for kept in ["Null", "Nan", "NOT NULL", "1.10", "007", "1e5", "v2.0", "25:99"]},
    "2024-13-01 00:00": "2024-13-01 00:00",
    "20110.0": "20110",
    "4.006381333931e+12": "4006381333931",
    "2024-05-01T12:30:00.250000+02:00": "2024-05-01 10:30:00.25",
    "2024-05-01 00:00:00.000": "2024-05-01",
    "12:30:10.000": "12:30:10",
}
EQUAL_VALUES = [
    ["", " ", "NULL", r"\N", None, float("nan"), np.float32("nan"), np.datetime64("NaT", "s")],
    ["20110", "20110.0", " 20110.00", "020110", "2.011e+04", 20110, 20110.0, Decimal("20110.0")],
    ["2011"],
    ["0", "-0.0", 0],
    ["1.5", "1.50", 1.5],
    ["9007199254740993"],
    ["9007199254740992"],
    ["SW1A 1AA", "sw1a1aa", "SW1A\xa0 1AA "],
    ["Straße", "STRASSE"],
    ["NA", "na"],
    ["2024-05-01", "2024-05-01 00:00:00.000000000", date(2024, 5, 1), datetime(2024, 5, 1)],
    ["2024-05-01 12:00:00+0200", "2024-05-01 10:00 UTC", datetime(2024, 5, 1, 10, tzinfo=UTC)],
    ["2024-05-01 10:00:00.000000001Z"],
]


def test_cleaning_a_cell_and_a_column():
    assert {cell: clean_cell(cell) for cell in CLEANED} == CLEANED
    column = pa.array(["first", None, *CLEANED], pa.large_string())[1:]
    assert clean_cells(column).to_pylist() == ["", *CLEANED.values()]


def test_only_equal_values_share_a_key():
    keys = [
        set(canonical_values(pa.array(map(cell_text, values), pa.large_string())).to_pylist())
        for values in EQUAL_VALUES
    ]
    assert [each for each in keys if len(each) > 1] == []
    assert keys[0] == {""}
    assert len(set.union(*keys)) == len(keys)


@pytest.mark.parametrize("kind", [list, np.array])
def test_the_items_of_a_list_are_cells(kind):
    assert cell_text(kind(["red", "NULL", "3.0"])).split() == ["red", "3"]
