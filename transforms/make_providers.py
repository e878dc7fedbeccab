"""Rewrites providers.yaml from the public transforms, since Beam YAML needs them spelled out."""

from pathlib import Path

import apache_beam as beam

import beam_ssj
from beam_ssj.beam_yaml import has_errors

_HEAD = """\
# The transforms of beam_ssj for Beam YAML. A transform's `config` holds its Python arguments.
# Those from beam_yaml also take `error_handling`. make_providers.py writes this file.
- type: python
  transforms:
"""


def providers() -> str:
    public = {name: getattr(beam_ssj, name) for name in sorted(beam_ssj.__all__)}
    return _HEAD + "".join(
        f"    {name}: beam_ssj{'.beam_yaml' * has_errors(value)}.{name}\n"
        for name, value in public.items()
        if isinstance(value, type) and issubclass(value, beam.PTransform)
    )


if __name__ == "__main__":
    Path(__file__).with_name("providers.yaml").write_text(providers(), encoding="utf-8")
