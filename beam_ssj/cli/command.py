"""The command line: from arguments to a job, and from its outcome to an exit status."""

import argparse
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from beam_ssj.cli.job_table import DEFAULT_JOB, JOBS, load_job
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError, input_error_message, root_cause, was_interrupted
from beam_ssj.native.machine import budget_in_bytes
from beam_ssj.runners.process import import_beam_lightly, tune_process

PROGRAM = "beam-ssj"
_DONE, _FAILED, _WRONG_CALL, _INTERRUPTED = 0, 1, 2, 130
_MEMORY_PER_BYTE = 4  # of a small input


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def job_parser(name: str) -> argparse.ArgumentParser:
    width = max(map(len, JOBS))
    listing = "\n".join(f"  {job:{width}}  {summary}" for job, summary in JOBS.items())
    parser = _Parser(
        prog=PROGRAM,
        usage="%(prog)s [JOB] --input PATH --output PATH [job options] [Beam options]",
        description=f"jobs (JOB --help shows each one's options):\n{listing}\n\n"
        f"These are the options of {name}.",
        epilog="Beam's own options, such as --runner, pass through.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    load_job(name).add_options(parser)
    add = parser.add_argument_group("running").add_argument
    add("--metrics", metavar="FILE", help="write the counters as JSON")
    add("--workers", type=positive, metavar="N", help="local worker processes (default: threads)")
    add("--num_shards", type=positive, metavar="N", help="the least number of tasks for a step")
    add("--memory", metavar="SIZE", help="a local run's budget, such as 2G (default: half of all)")
    add("--verbose", action="store_true", help="show Beam's log, and tracebacks")
    return parser


def split_job(arguments: Sequence[str]) -> tuple[str, list[str]]:
    """The job, named first or by --job, and the other arguments."""
    chooser = _Parser(add_help=False, allow_abbrev=False)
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
    handler.addFilter(lambda record: "remarks" not in record.name)  # the summary has them
    logging.basicConfig(format=f"{PROGRAM}: %(message)s", handlers=[handler])
    logging.getLogger("beam_ssj").setLevel(logging.INFO)
    logging.captureWarnings(True)


def _tune_for(job: str, arguments: Sequence[str]) -> None:
    """From a first look at the options, since they cannot all be parsed without Beam."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("--memory")
    parser.add_argument("--output", nargs="?")
    given, rest = parser.parse_known_args(arguments)
    read = sum(map(os.path.getsize, filter(os.path.isfile, rest)))
    needed = _MEMORY_PER_BYTE * read if job in ("join", "cluster", "dedup") else 0
    tune_process(budget_in_bytes(given.memory), needed)


def run_command(arguments: Sequence[str], owns_process: bool) -> int:
    verbose = "--verbose" in arguments
    _configure_logging(verbose)
    try:
        name, rest = split_job(arguments or ["--help"])
        if owns_process:
            _tune_for(name, rest)
            import_beam_lightly()
        # Imported only now, since it loads Beam.
        from beam_ssj.cli.run import run_job

        run_job(name, load_job(name), job_parser(name), rest)
    except (Exception, KeyboardInterrupt) as error:
        if was_interrupted(error):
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
