"""The shape of the package, as docs/developers/development.md draws it."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import beam_ssj

ROOT = Path(beam_ssj.__file__).parent
FEATURES = ["resolve", "dedup", "passages", "decontaminate"]
FEATURES += ["index", "matching", "lsh", "join", "web", "revisions", "text", "reports"]
LAYERS = ["beam_yaml", "", "main", "cli", "frames", *FEATURES]
LAYERS += ["io", "runners", "steps", "fields", "ids", "native", "rows", "errors", "version"]
IO_LAYERS = ["", "write", "read", "formats", "storage"]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix("__init__").strip("."): (
        ast.parse(path.read_text())
    )
    for path in ROOT.rglob("*.py")
}


def imports_of(tree):
    """Our modules that it imports, anywhere or lazily."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{each.name}" for each in node.names]
        elif isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "LazyModule":
            names = [node.args[0].value]
        for name in names:
            if name.split(".")[0] == "beam_ssj":
                name = name.partition(".")[2]
                yield name if name in TREES else name.rpartition(".")[0]


GRAPH = {module: set(imports_of(tree)) - {module} for module, tree in TREES.items()}


def depth(module):
    top, inner, *_ = *module.split("."), ""
    top = "join" if top == "lsh" else top  # SimilarityJoin takes its candidates from either.
    return LAYERS.index(top), IO_LAYERS.index(inner) if top == "io" else 0


def is_job(module):
    return module.split(".")[1:2] == ["jobs"]


def test_imports_point_down():
    """A job is a part of the command, so it stands beside `cli`, and only jobs may use jobs."""
    upward = [
        (module, used)
        for module, uses in GRAPH.items()
        for used in uses
        if depth(used) < depth("cli" if is_job(module) else module)
        or (is_job(used) and not is_job(module))
    ]
    assert upward == []


def test_there_is_no_circle():
    assert set(graphlib.TopologicalSorter(GRAPH).static_order()) == set(TREES)


def test_the_algorithms_import_no_beam():
    modules = [
        f"beam_ssj.{module}"
        for module in TREES
        if module.split(".")[0] in [*FEATURES, "native"]
        and not {"transforms", "jobs", "formats"} & set(module.split("."))
    ]
    assert "beam_ssj.join.task" in modules
    check = f"import sys, {', '.join(modules)}; print('apache_beam' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False\n"
