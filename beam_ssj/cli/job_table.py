"""The command's jobs.

A job is a module in a feature's `jobs` package. That package describes it in `JOBS`, and gives the
flags of a typical call in `EXAMPLES`. The module has:

- `add_options(parser)`, which adds its flags;
- `COUNTERS`, the counters that the summary shows even when they are 0;
- `build(pipeline, arguments)`, which returns the outputs to write. `arguments.given` has the names
  of the flags that the user has typed.

It may also have:

- `summary_lines(arguments, statistics)`, which yields lines for the summary. `statistics` has the
  counters and each distribution's maximum;
- `reworded(arguments, message)`, which adapts a worker's error message to the call;
- `answer(arguments)`, which may return a text to print in place of running a pipeline.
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
