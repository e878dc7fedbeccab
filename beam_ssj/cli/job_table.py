"""The command's jobs. Each is a module in the `jobs` of a feature, which lists it in `JOBS`,
and gives the flags of a typical call in `EXAMPLES`.

It has `add_options(parser)`, `COUNTERS`, and `build(pipeline, arguments)`, which gives the outputs
to write. An optional `summary_lines(arguments, statistics)` adds to the summary, from the
counters and each distribution's maximum. An optional `reworded(arguments, message)` adapts a
worker's error to the call. An optional `answer(arguments)` may give a text to print in place of
any pipeline. `arguments.given` has the names of the flags that the call gives.
"""

import importlib
from types import ModuleType

DEFAULT_JOB = "join"

_FEATURES = (
    "join",
    "matching",
    "resolve",
    "dedup",
    "passages",
    "decontaminate",
    "index",
    "lsh",
    "web",
    "revisions",
)
_PACKAGES = [importlib.import_module(f"beam_ssj.{feature}.jobs") for feature in _FEATURES]

JOBS: dict[str, str] = {name: what for each in _PACKAGES for name, what in each.JOBS.items()}
EXAMPLES: dict[str, str] = {
    name: flags for each in _PACKAGES for name, flags in getattr(each, "EXAMPLES", {}).items()
}


def load_job(name: str) -> ModuleType:
    package = next(each for each in _PACKAGES if name in each.JOBS)
    return importlib.import_module(f"{package.__name__}.{name}")
