"""The package as a user installs it, in a new environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAIR = "1\t2\t1\t2\t2\t2\n"
# Permissions bind root once it has no capabilities. Another user might not reach root's Python.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What is committed, with no folder of public files beside it."""
    target = tmp_path_factory.mktemp("fresh") / "clone"
    call("git", "clone", ROOT, target)
    return target


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    target = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", target)
    return target


@pytest.fixture(autouse=True)
def two_lines(folder, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (folder / "in.txt").write_text("a b\nb a\n")


def install(environment, requirement):
    call(environment / "bin/pip", "uninstall", "--yes", "beam_ssj")
    call(environment / "bin/pip", "install", requirement)
    return [environment / "bin/beam-ssj", "--input", "in.txt", "--output", "-"]


def test_from_a_wheel_with_the_package_and_home_read_only(clone, environment, tmp_path):
    call(environment / "bin/pip", "wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", clone)
    command = install(environment, *(tmp_path / "dist").glob("*.whl"))
    (package,) = environment.glob("lib/*/site-packages/beam_ssj")
    assert not list(package.parent.glob("transforms")) + list(package.parent.glob("tests"))
    home = tmp_path / "home"
    home.mkdir()
    call("chmod", "-R", "a-w", package, home)
    try:
        for locked in package / "native/__pycache__", home:
            probe = subprocess.run([*UNPRIVILEGED, "touch", locked / "x"], capture_output=True)
            assert probe.returncode == 1 and probe.stderr.startswith(b"touch"), probe.stderr
        done = call(*UNPRIVILEGED, *command, env={"HOME": str(home), "PATH": os.defpath})
    finally:
        call("chmod", "-R", "u+w", package, home)
    assert done.stdout.endswith(PAIR)
    assert "compiling" in done.stderr


def test_from_a_git_url(clone, environment):
    assert call(*install(environment, f"git+file://{clone}")).stdout.endswith(PAIR)


def test_the_two_commands_of_the_readme_in_a_fresh_clone(clone):
    plain = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("BEAM_SSJ", "PYTEST"))
    }
    example = call(clone / "scripts/example", env=plain)
    assert "Harbour bridge" in example.stdout
    assert "pairs" in example.stderr
    tested = call(
        clone / "scripts/test",
        "tests/product/test_known_answers.py",
        "tests/join/test_components.py",
        env=plain,
    )
    assert " passed" in tested.stdout
    assert "the public test files are not in" in tested.stdout
