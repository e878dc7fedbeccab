import datetime
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from beam_ssj.errors import InputError
from beam_ssj.fields.groups import Groups

NOON = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)
# The values of one line agree, and no others.
AGREEING = [
    [7, 7.0, "7", np.int32(7), Decimal("7.00"), b"7"],
    [70, 7e1],
    ["07"],
    [0, -0.0],
    [1],
    [10**30 + 1],
    [10**30],
    [0.1, np.float32(0.1)],
    [True, np.True_, "true"],
    [None, float("nan")],
    [""],
    ["None"],
    [NOON, NOON.astimezone(datetime.timezone(datetime.timedelta(hours=2)))],
    [NOON.date(), "2024-01-01"],
    [["a", "b"], ("a", "b"), {"b", "a"}],
    ["a,b"],
    [{"a": 1, "b": 2}, {"b": 2, "a": 1}],
]


def test_values_agree_whatever_their_type():
    keys = [{Groups.of("g").key({"g": value}) for value in values} for values in AGREEING]
    assert [len(each) for each in keys] == [1] * len(AGREEING)
    assert len(set().union(*keys)) == len(AGREEING)


def test_every_way_to_name_fields_gives_one_key():
    row = {"tenant": "a", "meta": {"language": "en"}}
    ways = "tenant,meta.language", ["tenant", lambda _: "en"], ("tenant", "meta.language")
    assert {Groups.of(way).key(each) for way in ways for each in (row, SimpleNamespace(**row))} == {
        Groups.of(["x", "y"]).key({"x": "a", "y": "en"})
    }


def test_what_cannot_be_a_group():
    with pytest.raises(InputError, match="no field 'tenant', which group_by names"):
        Groups.of("tenant").key({"id": 1})
    with pytest.raises(InputError, match="not object"):
        Groups.of("tenant").key({"tenant": object()})
