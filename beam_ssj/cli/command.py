"""The command line: from arguments to a job, and from its outcome to an exit status."""

import logging
import os
import sys
import traceback
from collections.abc import Sequence

from beam_ssj.cli.job_table import DEFAULT_JOB, JOBS, load_job
from beam_ssj.cli.parser import PROGRAM, RefusingParser, job_parser
from beam_ssj.errors import InputError, input_error_message, root_cause, was_interrupted
from beam_ssj.runners.process import configure_process, interrupted
from beam_ssj.version import __version__

_DONE, _FAILED, _WRONG_CALL, _INTERRUPTED = 0, 1, 2, 130
_WARNINGS_OF_STEPS = "beam_ssj.steps.warnings"  # Importing that module would load Beam.


def split_job(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """Separates the job's name, which comes first or after --job, from the other arguments."""
    chooser = RefusingParser(add_help=False, allow_abbrev=False)
    chooser.add_argument("--job")
    chosen, rest = chooser.parse_known_args(arguments)
    first = rest.pop(0) if rest and not rest[0].startswith("-") else None
    if first and chosen.job and first != chosen.job:
        raise InputError(f"two jobs are named: {first} and --job={chosen.job}")
    name = first or chosen.job or DEFAULT_JOB
    if name not in JOBS:
        raise InputError(f"unknown job {name!r}; the jobs are {', '.join(JOBS)}")
    return name, rest


def _configure_logging(verbose: bool) -> None:
    # A handler must be in place before Beam is imported, or its first warning installs one.
    handler = logging.StreamHandler()
    if verbose:
        logging.basicConfig(level=logging.INFO, handlers=[handler])
        return
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    handler.addFilter(logging.Filter("beam_ssj"))
    handler.addFilter(lambda record: record.name != _WARNINGS_OF_STEPS)  # the summary has them
    logging.basicConfig(format=f"{PROGRAM}: %(message)s", handlers=[handler])
    logging.getLogger("beam_ssj").setLevel(logging.INFO)
    logging.captureWarnings(True)


def run_command(arguments: Sequence[str], owns_process: bool) -> int:
    if "--version" in arguments:
        print(PROGRAM, __version__)
        return _DONE
    verbose = "--verbose" in arguments
    _configure_logging(verbose)
    try:
        name, rest = split_job(arguments or ["--help"])
        if owns_process:
            configure_process()
        # Imported only now, since it loads Beam.
        from beam_ssj.cli.run import run_job

        run_job(name, load_job(name), job_parser(name, lists_jobs=name not in arguments), rest)
    except (Exception, KeyboardInterrupt) as error:
        if interrupted.is_set() or was_interrupted(error):
            print(f"{PROGRAM}: interrupted", file=sys.stderr)
            return _INTERRUPTED
        if verbose:
            traceback.print_exc()
        if message := input_error_message(error):
            print(f"{PROGRAM}: error: {message}", file=sys.stderr)
            return _WRONG_CALL
        cause = root_cause(error)
        if cause.startswith("BrokenPipeError"):  # the reader, such as head, has seen enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _DONE
        if "MemoryError" in cause or "OutputStream realloc failed" in cause:
            cause = "out of memory; a smaller --memory keeps more on disk"
        print(f"{PROGRAM}: failed: {cause} (--verbose shows more)", file=sys.stderr)
        return _FAILED
    return _DONE
