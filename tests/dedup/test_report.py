import re

import pytest

from beam_ssj.dedup.report import DuplicateFindings


def report_of(names):
    by_file = [(name, 100, number) for number, name in enumerate(names)]
    statistics = [("matches", 1)]
    return DuplicateFindings(True, False, [], by_file, statistics, [], [], [], 0, []).html([{}])


@pytest.mark.parametrize(
    ("names", "where", "shown"),
    [
        (["s3://b/x/a1", "s3://b/xy/a2"], " in s3://b/", ["xy/a2", "x/a1"]),
        (["a", "d/b"], "", ["d/b", "a"]),
        (["d/a"], "", ["d/a"]),
        ([None], "", ["all rows"]),
    ],
)
def test_a_folder_that_all_files_share_is_named_once(names, where, shown):
    html = report_of(names)
    assert f"By input file{where}, most" in html
    assert re.findall(r"<tr><td>([^<]*)</td>", html) == shown


def test_many_files_are_folded_away():
    in_sight, folded = report_of([f"shard-{number}" for number in range(12)]).split("<details>")
    assert (in_sight.count("shard-"), re.findall(r"shard-\d+", folded)) == (
        10,
        ["shard-1", "shard-0"],
    )
