import importlib
import os
import random
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

HERE = Path(__file__).parent
GUARD = HERE / "guard"


@pytest.fixture(autouse=True)
def refused_connections(tmp_path, monkeypatch):
    """Fails a test if it, or a Python process that it starts, tries to leave loopback."""
    monkeypatch.syspath_prepend(GUARD)
    guard = importlib.import_module("loopback_guard")
    log = tmp_path / "refused-connections"
    log.touch()
    for name in list(os.environ):  # a proxy would carry requests out, and credentials pay for them
        if name.upper().endswith("_PROXY") or name.startswith(("AWS_", "GOOGLE_", "CLOUDSDK_")):
            monkeypatch.delenv(name)
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG":
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    monkeypatch.setenv("PYTHONPATH", str(GUARD))
    monkeypatch.setenv(guard.LOG, str(log))
    yield log
    assert log.read_text() == ""


@pytest.fixture(scope="session")
def cloud_extra(pytestconfig):
    """Skips without the extra, unless CI asked for this folder by name."""
    try:
        for name in "google-cloud-dataflow-client", "boto3", "moto":
            metadata.version(name)
    except metadata.PackageNotFoundError:
        start = pytestconfig.invocation_params.dir
        chosen = [(start / each.partition("::")[0]).resolve() for each in pytestconfig.args]
        is_named = any(path.is_relative_to(HERE.resolve()) for path in chosen)
        stop = pytest.fail if is_named and os.environ.get("CI") == "true" else pytest.skip
        stop(f"{name} is not installed; run scripts/setup test,test-cloud")


@pytest.fixture
def python(folder):
    """Runs Python in a new process, which must end with `status`. `site` goes first on its path."""

    def python(*arguments, status=0, site=None, **variables):
        if site:
            variables["PYTHONPATH"] = os.pathsep.join([str(GUARD), str(site)])
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == status, done.stderr
        return done

    return python


@pytest.fixture(scope="session")
def templates():
    return HERE.parent.parent / "runners" / "dataflow"


@pytest.fixture
def texts(folder):
    """words.list, and a.txt and "b 2.txt": keyed lines with near and exact copies."""
    (folder / "words.list").write_text("red 3\ngreen 2\nblue 1\n")
    chance = random.Random(4)
    words = [f"w{number}" for number in range(400)]
    originals = [chance.choices(words, k=chance.randint(4, 30)) for _ in range(120)]
    for name, first in ("a.txt", 0), ("b 2.txt", 1000):
        copies = (
            chance.choice(originals) + chance.choices(words, k=chance.randint(0, 2))
            for _ in range(300)
        )
        lines = (f"{number}:{' '.join(copy)}\n" for number, copy in enumerate(copies, first))
        (folder / name).write_text("".join(lines))
