"""Prints the Flex template's metadata, made from the jobs' own flags. `build` runs it."""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from launcher import RENAMED, is_switch, s3_actions, takes_several

from beam_ssj.cli.job_table import DEFAULT_JOB, JOBS
from beam_ssj.cli.parser import job_parser
from beam_ssj.runners.internals.argument_parsers import flags_of

_NOT_FOR_TEMPLATES = ("--help", "--memory", "--metrics", "--version", "--workers")


def metadata() -> dict[str, Any]:
    actions_by_flag: dict[str, dict[str, argparse.Action]] = defaultdict(dict)
    for job in JOBS:
        for flag, action in flags_of(job_parser(job)).items():
            if re.fullmatch(r"--\w+", flag) and flag not in _NOT_FOR_TEMPLATES:
                actions_by_flag[RENAMED.get(flag, flag)][job] = action
    summaries = " ".join(f"{job}: {summary}." for job, summary in JOBS.items())
    job_parameter = _parameter("job", f"{summaries} Default: {DEFAULT_JOB}.", False, JOBS)
    return {
        "name": "beam_ssj",
        "description": "Finds similar sets and near-duplicate documents.",
        "parameters": [
            job_parameter,
            *(_option(*each) for each in actions_by_flag.items()),
            *(
                _parameter(flag[2:], _help(action).replace("..", "."), False, _choices(action))
                for flag, action in s3_actions().items()
            ),
        ],
    }


def _option(flag: str, actions: dict[str, argparse.Action]) -> dict[str, Any]:
    """One parameter serves all jobs, so it allows whatever any of them does."""
    jobs_by_help = defaultdict(list)
    for job, action in actions.items():
        jobs_by_help[_help(action)].append(job)
    text = " ".join(f"[{', '.join(jobs)}] {help_}" for help_, jobs in jobs_by_help.items())
    is_required = len(actions) == len(JOBS) and all(each.required for each in actions.values())
    choices = [_choices(action) for action in actions.values()]
    allowed = [choice for each in choices for choice in each] if all(choices) else []
    return _parameter(flag.removeprefix("--"), text, is_required, allowed)


def _choices(action: argparse.Action) -> list[str]:
    if is_switch(action):
        return ["true", "false"]
    return [] if takes_several(action) else [str(each) for each in action.choices or ()]


def _help(action: argparse.Action) -> str:
    parts = [(action.help or "") % vars(action)]
    if choices := _choices(action):
        parts.insert(0, " | ".join(choices))
    if takes_several(action):
        parts.append("put spaces between several values")
    return "; ".join(filter(None, parts)) + "."


def _parameter(name: str, text: str, is_required: bool, choices: Iterable[str]) -> dict[str, Any]:
    label = name.replace("_", " ").capitalize()
    parameter = {"name": name, "label": label, "helpText": text, "isOptional": not is_required}
    if pattern := "|".join(map(re.escape, dict.fromkeys(choices))):
        parameter["regexes"] = [f"^({pattern})$"]
    return parameter


if __name__ == "__main__":
    print(json.dumps(metadata(), indent=2))
