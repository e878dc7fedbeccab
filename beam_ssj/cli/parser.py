"""A job's flags, and its help: an example, the common flags, and the others by group."""

import argparse
import re
from typing import NoReturn

from beam_ssj.cli.job_table import EXAMPLES, JOBS, load_job
from beam_ssj.cli.values import positive
from beam_ssj.errors import InputError
from beam_ssj.runners.internals.argument_parsers import flags_of, groups_of

PROGRAM = "beam-ssj"
# A job's help lists these first, and then the flags of its example.
_COMMON = ("--input", "--output", "--threshold", "--ngram", "--id_field", "--text_field")
_WIDTH = 100


class RefusingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


class _JobParser(RefusingParser):
    def __init__(self, job: str, lists_jobs: bool) -> None:
        super().__init__(PROGRAM, add_help=False, allow_abbrev=False)
        self._job, self._lists_jobs = job, lists_jobs

    def format_help(self) -> str:
        formatter = argparse.RawDescriptionHelpFormatter(PROGRAM, max_help_position=28)
        formatter.add_text(self._opening().replace("%", "%%"))
        for title, actions in self._sections().items():
            formatter.start_section(title)
            formatter.add_arguments(actions)
            formatter.end_section()
        formatter.add_text("Beam's own options, such as --runner, pass through.")
        return formatter.format_help()

    def _opening(self) -> str:
        job, width = self._job, max(map(len, JOBS))
        lines = [f"  {PROGRAM} {job}"]
        for option in re.split(" (?=--)", EXAMPLES.get(job, "--input PATH --output PATH")):
            if len(f"{lines[-1]} {option} \\") > _WIDTH:
                lines[-1:] = f"{lines[-1]} \\", "   "
            lines[-1] += f" {option}"
        lines.insert(0, f"{job}: {JOBS[job]}. For example:\n")
        if self._lists_jobs:
            lines.append(f"\nAll jobs ({PROGRAM} JOB --help shows each one's options):")
            lines += [f"  {name:{width}}  {summary}" for name, summary in JOBS.items()]
            lines.append(f"\nThese are the options of {job}, which runs if no job is named.")
        return "\n".join(lines)

    def _sections(self) -> dict[str, list[argparse.Action]]:
        flags = dict.fromkeys([*_COMMON, *EXAMPLES.get(self._job, "").split()])
        known = flags_of(self)
        flags |= {flag: None for flag, action in known.items() if action.required}
        common = list(dict.fromkeys(known[flag] for flag in flags if flag in known))
        sections = {"common options": common}
        for title, actions in groups_of(self):
            if rest := [each for each in actions if each not in common]:
                sections.setdefault(title, []).extend(rest)
        return sections


def job_parser(name: str, lists_jobs: bool = False) -> argparse.ArgumentParser:
    parser = _JobParser(name, lists_jobs)
    load_job(name).add_options(parser)
    add = parser.add_argument_group("running").add_argument
    add("--metrics", metavar="FILE", help="write the counters as JSON")
    add("--workers", type=positive, metavar="N", help="local processes (default: one a core)")
    add("--num_shards", type=positive, metavar="N", help="the least number of tasks for a step")
    add("--memory", metavar="SIZE", help="a local run's budget, such as 2G (default: half of all)")
    add("--verbose", action="store_true", help="show Beam's log, and tracebacks")
    add("--version", action="store_true", help="show the version")
    add("-h", "--help", action="help", help="show this help")
    return parser
