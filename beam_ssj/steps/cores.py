"""Limits a worker process to its share of the machine's cores."""

import os

from apache_beam.options.value_provider import RuntimeValueProvider

from beam_ssj.native.threads import THREADS_VARIABLE, limit_threads


def share_cores_with_siblings() -> None:
    """Keeps to one core on Dataflow, which starts a process for each. Options are set by then."""
    options = RuntimeValueProvider.runtime_options or {}
    is_alone = "no_use_multiple_sdk_containers" in (options.get("experiments") or ())
    if "dataflow" in str(options.get("runner")).lower() and not is_alone:
        limit_threads(int(os.environ.get(THREADS_VARIABLE) or 1))
