"""Templates are staged by the real DataflowRunner, and their graphs run in a new process."""

import json
import re
import shlex
import shutil
from importlib import metadata
from pathlib import Path

import pytest
from job_commands import COMMANDS, result_in

from beam_ssj.cli.command import split_job

pytestmark = pytest.mark.usefixtures("cloud_extra")

RUN_STAGED = Path(__file__).with_name("run_staged.py")
COMMAND = "-m", "beam_ssj.main"
IMAGE = "example-image:1"


@pytest.fixture
def template(tmp_path):
    (tmp_path / "staging").mkdir()
    return tmp_path / "staging" / "job_object"


@pytest.fixture
def staging(template):
    """What Google's launcher passes, and then what keeps staging on this machine."""
    return [
        "--runner=DataflowRunner",
        "--project=example-project",
        "--region=us-central1",
        "--job_name=example-job",
        f"--template_location={template}",
        f"--staging_location={template.parent}",
        f"--temp_location={template.parent}",
        "--service_account_email=worker@example.invalid",
        '--labels={"goog-dataflow-provided-template-type":"flex"}',
        "--save_main_session",  # Beam's default for the real service
        "--no_auth",
        "--dataflow_endpoint=http://localhost:1",
    ]


def as_parameters(arguments):
    """A command line as the --name=value strings of a Flex launch."""
    job, words = split_job(arguments)
    values = {"--job": [job]}
    for word in words:
        if word.startswith("--"):
            current = values.setdefault(word, [])
        else:
            current.append(word)
    return [f"{flag}={shlex.join(given) or 'true'}" for flag, given in values.items()]


def staged_options(template):
    return json.loads(template.read_text())["environment"]["sdkPipelineOptions"]["options"]


@pytest.mark.parametrize("case", COMMANDS)
def test_the_flex_launcher_stages_the_local_run(
    case, commands, folder, python, templates, template, staging
):
    parameters = as_parameters(commands.arguments(case))
    python(templates / "launcher.py", *staging, *parameters, BEAM_SSJ_IMAGE=IMAGE)
    assert not list(folder.iterdir())
    assert staged_options(template)["sdk_container_image"] == IMAGE
    assert not list(template.parent.glob("*.whl"))
    assert Path(staged_options(template)["pipelineUrl"]).stat().st_size < 10_000_000

    worker = json.loads(python(RUN_STAGED, template).stdout)
    assert result_in(folder, worker["counters"]) == commands.local_result(case)
    assert worker["threads"] == 1  # each core has a process


def test_one_classic_template_joins_two_inputs(texts, folder, run, python, template, staging):
    flags = "--format", "keyed", "--threshold", "0.7", "--skip_bad_records"
    python(*COMMAND, "join", *flags, *staging)
    assert {"input", "output"} <= staged_options(template).keys()
    with open("b 2.txt", "a") as lines:
        lines.write("no id here\n")

    for source, output in ("a.txt", "a.tsv"), ("b 2.txt", "b.jsonl"):
        python(RUN_STAGED, template, f"input={source}", f"output={output}")
        assert run("--input", source, "--output", f"local-{output}", *flags).counters["pairs"]
        assert (folder / output).read_bytes() == (folder / f"local-{output}").read_bytes()
    assert not (folder / "a.tsv.errors.tsv").exists()
    listed = (folder / "b.jsonl.errors.tsv").read_text()
    assert listed == (folder / "local-b.jsonl.errors.tsv").read_text()
    assert "b 2.txt" in listed

    failed = python(RUN_STAGED, template, "output=c.tsv", status=1)
    assert "launched without its parameter input" in failed.stderr


def test_an_installed_package_ships_itself(
    texts, folder, run, python, templates, template, staging, tmp_path
):
    source, launcher, worker = (tmp_path / name for name in ("source", "launcher", "worker"))
    # Only the files that the Dockerfile copies, so that this tries its install too.
    repository, dockerfile = templates.parent.parent, (templates / "Dockerfile").read_text()
    shutil.copytree(
        repository / "beam_ssj", source / "beam_ssj", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in re.search(r"^COPY (setup\.py .*) \./$", dockerfile, re.M)[1].split():
        shutil.copy(repository / name, source)
    install = "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target"
    python(*install, launcher, source)
    shutil.rmtree(source)
    (launcher / "beam_ssj" / "installed.txt").touch()

    python(*COMMAND, "--input", "a.txt", "--output", "pairs.tsv", *staging, site=launcher)
    shutil.rmtree(launcher)
    (wheel,) = (template.parent / "extra_packages.txt").read_text().split()
    python(*install, worker, template.parent / wheel)
    assert (worker / "beam_ssj" / "installed.txt").exists()
    (shipped,) = metadata.distributions(path=[str(worker)])
    lines = (repository / "requirements.txt").read_text()
    for name in re.findall(r"^[\w.-]+", lines, re.M):
        assert f"{name}=={metadata.version(name)}" in shipped.requires

    module = json.loads(python(RUN_STAGED, template, site=worker).stdout)["module"]
    assert Path(module).is_relative_to(worker)
    assert run("--input", "a.txt", "--output", "local.tsv").counters["pairs"]
    assert (folder / "pairs.tsv").read_bytes() == (folder / "local.tsv").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output o.tsv --project= --region=", "needs --project and --region"),
        ("--output o.tsv --metrics m.json", "a template cannot write --metrics"),
        ("--output o.tsv --temp_location=gs://bucket/t", "a.txt: Dataflow's workers need a gs://"),
        ("", "--output must be given"),
    ],
)
def test_mistakes_are_refused_before_staging(texts, flags, message, refused, template, staging):
    assert message in refused("--input", "a.txt", *staging, *flags.split())
    assert not list(template.parent.iterdir())
