"""The commands and snippets that the manual shows are run, page by page.

A plain block straight after one is what it prints: its standard output, and then the summary if
the page wants it. White space is free, and "..." stands for any text.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import beam_ssj
from beam_ssj.cli.job_table import JOBS
from beam_ssj.cli.parser import job_parser
from beam_ssj.main import main
from beam_ssj.runners.job_server import stop_servers

ROOT = Path(__file__).parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
COMMAND = re.compile(r"(beam-ssj|python -m beam_ssj\.main) ")
FILE_TOOL = re.compile(r"(cat|cp|cut|diff|grep|gzip|head|ls|mkdir|printf|tail|wc) ")
SNIPPET = re.compile(
    r"^```(sh|python)\n((?:(?!```).*\n)*)```\n(?:\n```\n((?:(?!```).*\n)*)```)?", re.M
)
ELSEWHERE = re.compile("(Flink|Spark|Dataflow)Runner|://")  # those runners have their own tests


def snippets_of(text, skipped=ELSEWHERE):
    """Each as its Python source or its shell lines, with what it is shown to print."""
    for language, block, shown in SNIPPET.findall(text):
        lines = block.replace("\\\n", "").splitlines()
        if skipped.search(block):
            continue
        if language == "python":
            yield block, shown
        elif lines := [line for line in lines if COMMAND.match(line) or FILE_TOOL.match(line)]:
            yield lines, shown


def execute(snippet, namespace, capfd):
    """What a terminal would show: without the summaries, and with them."""
    if isinstance(snippet, str):
        exec(snippet, namespace)
        return [capfd.readouterr().out] * 2
    output = everything = ""
    for line in snippet:
        if COMMAND.match(line):
            status = main(shlex.split(COMMAND.sub("", line), comments=True))
        else:
            status = subprocess.call(line, shell=True)
        out, err = capfd.readouterr()
        assert status == 0, (line, err)
        err = re.sub("beam-ssj: compiling the kernels.*\n", "", err)
        output, everything = output + out, everything + out + err
    return output, everything


def is_shown(shown, printed):
    shown, printed = (
        re.sub(r"done in [\d.]+ s", "done", " ".join(text.split())) for text in (shown, printed)
    )
    return re.fullmatch(".*".join(re.escape(part.strip()) for part in shown.split("...")), printed)


def follow(snippets, capfd):
    namespace = {"__name__": "snippet"}
    for snippet, shown in snippets:
        output, everything = execute(snippet, namespace, capfd)
        assert not shown or is_shown(shown, output) or is_shown(shown, everything), everything


@pytest.mark.parametrize("name", [name for name in PAGES if any(snippets_of(PAGES[name]))])
def test_a_page_prints_what_it_shows(checkout, capfd, name):
    follow(snippets_of(PAGES[name]), capfd)


@pytest.mark.engines
def test_the_tutorial_to_its_end_on_flink(checkout, capfd, request):
    request.addfinalizer(stop_servers)
    snippets = list(snippets_of(PAGES["docs/tutorial.md"], skipped=re.compile("://")))
    assert "FlinkRunner" in snippets[-1][0][0]
    follow(snippets, capfd)


def test_every_job_and_flag_is_in_the_manual():
    manual = "\n".join(PAGES.values())
    flags = {flag for job in JOBS for flag in job_parser(job)._option_string_actions} - {"-h"}
    assert [name for name in sorted(flags) if not re.search(rf"{name}\b", manual)] == []
    assert [job for job in JOBS if f"`{job}`" not in PAGES["docs/jobs.md"]] == []


def test_the_manual_lists_the_public_api():
    assert [
        name for name in beam_ssj.__all__ if f"`{name}" not in PAGES["docs/transforms.md"]
    ] == []


def test_every_page_is_in_the_readme_and_the_site():
    for contents in PAGES["README.md"], (ROOT / "mkdocs.yml").read_text():
        assert [name for name in PAGES if name not in contents and name != "README.md"] == []


def test_links_between_pages_lead_somewhere():
    broken = []
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            linked = (ROOT / name).parent / target if target else ROOT / name
            if not linked.exists() or (anchor and anchor not in anchors_of(linked)):
                broken.append((name, target, anchor))
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
