import subprocess
import sys

_TYPE_CHECKS = """
import sys
from beam_ssj.runners.light_import import import_beam_lightly

import_beam_lightly()
assert "beartype" not in sys.modules
from apache_beam.typehints.typehints import is_consistent_with

print(is_consistent_with(bool, int), is_consistent_with(int, str))
"""


def test_beam_still_checks_types_after_a_light_import():
    printed = subprocess.check_output([sys.executable, "-c", _TYPE_CHECKS], text=True)
    assert printed.split() == ["True", "False"]
