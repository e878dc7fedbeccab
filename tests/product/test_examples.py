import runpy

import pytest

EXPECTED = {
    "near_duplicate_pages": ["ferry.example/times", "travel.example/ferry"],
    "similar_sites": ["forecast.example\tsky.example\t"],
    "pasted_text": ["|Lock|12.2\t2020-03-10T12:00:00Z|Canal|"],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_an_example_finds_what_it_says(checkout, capfd, name):
    runpy.run_path(f"examples/{name}.py")["main"]()
    rows = capfd.readouterr().out.splitlines()[1:]
    assert len(rows) == len(EXPECTED[name]) > 0, rows
    assert all(part in row for part, row in zip(EXPECTED[name], rows, strict=True)), rows
