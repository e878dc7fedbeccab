"""How many of a machine's cores are a worker process's own."""

from apache_beam.options.value_provider import RuntimeValueProvider

from beam_ssj.native.threads import keep_to_one_core


def share_cores_with_siblings() -> None:
    """Dataflow starts a process for each core. A worker has its options before it loads a step."""
    options = RuntimeValueProvider.runtime_options or {}
    is_alone = "no_use_multiple_sdk_containers" in (options.get("experiments") or ())
    if "dataflow" in str(options.get("runner")).lower() and not is_alone:
        keep_to_one_core()
