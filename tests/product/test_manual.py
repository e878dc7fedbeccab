"""The commands and snippets that the manual shows are run, page by page."""

import re
import shlex
from pathlib import Path

import pytest

from beam_ssj.cli.job_table import JOBS
from beam_ssj.cli.parser import job_parser

ROOT = Path(__file__).parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
}
COMMAND = "python -m beam_ssj.main "


def local_snippets(text):
    """Those that name another runner or a bucket are covered by those runners' own tests."""
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S):
        for snippet in [block] if language == "python" else block.replace("\\\n", "").splitlines():
            is_ours = language == "python" or snippet.startswith(COMMAND)
            if is_ours and not re.search("Flink|Spark|Dataflow|://", snippet):
                yield snippet


@pytest.mark.parametrize("name", sorted(name for name in PAGES if any(local_snippets(PAGES[name]))))
def test_what_a_page_shows_runs(checkout, run, name):
    for snippet in local_snippets(PAGES[name]):
        if snippet.startswith(COMMAND):
            outcome = run(*shlex.split(snippet.removeprefix(COMMAND), comments=True))
            assert any(outcome.counters.values()), snippet
        else:
            exec(snippet, {"__name__": "snippet"})


def test_every_job_and_flag_is_in_the_manual():
    manual = "\n".join(PAGES.values())
    flags = {flag for job in JOBS for flag in job_parser(job)._option_string_actions} - {"-h"}
    assert [name for name in sorted(flags) if not re.search(rf"{name}\b", manual)] == []
    assert [job for job in JOBS if f"`{job}`" not in manual] == []


def test_links_between_pages_lead_somewhere():
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            linked = (ROOT / name).parent / target if target else ROOT / name
            assert linked.exists(), (name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
                slugs = [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, (name, anchor)
