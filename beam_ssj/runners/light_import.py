"""Importing Beam without what our jobs do not use, in a process that is ours alone."""

import importlib
import logging
import sys
from types import SimpleNamespace
from typing import Any

# Each stage ends by waiting for the next tick of Beam's sampler, by default up to 200 ms away.
SAMPLING_MILLISECONDS = 4


def _is_subhint(hint: Any, wider: Any) -> bool:
    """Loads beartype at the first call. As in Beam, a hint that it cannot judge does not fit."""
    from beartype import door, roar

    try:
        return bool(door.is_subhint(hint, wider))
    except roar.BeartypeDoorException:
        return False


# What Beam finds under these names while it loads. They would be a fifth of a small job's time.
_STAND_INS: dict[str, Any] = {
    "bson": None,
    "apache_beam.io.gcp.bigquery": None,
    "beartype.door": SimpleNamespace(is_subhint=_is_subhint),
    "beartype.roar": SimpleNamespace(BeartypeDoorException=()),
}


def import_beam_lightly() -> None:
    logging.getLogger("apache_beam.io.mongodbio").disabled = True  # it would miss its client
    replaced = {name: each for name, each in _STAND_INS.items() if name not in sys.modules}
    sys.modules.update(replaced)
    try:
        importlib.import_module("apache_beam")
    finally:
        for name in replaced:
            del sys.modules[name]
    sampler = importlib.import_module("apache_beam.runners.worker.statesampler").StateSampler
    sampler.__init__.__defaults__ = (SAMPLING_MILLISECONDS,)
