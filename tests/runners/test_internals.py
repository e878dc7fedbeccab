"""Beam's internals are used in one folder, and a change in them is noticed at once."""

import ast
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest

import beam_ssj
from beam_ssj import pipeline_options
from beam_ssj.runners import internals
from beam_ssj.runners.internals.checks import require_attributes, require_uses

ROOT = Path(beam_ssj.__file__).parent
INTERNAL_MODULES = (
    "apache_beam.runners.worker",
    "apache_beam.runners.pipeline_context",
    "apache_beam.runners.portability.fn_api_runner.",
    "apache_beam.metrics.execution",
    "apache_beam.metrics.monitoring_infos",
    "apache_beam.internal",
)
PUBLIC_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
# A function of os, lxml's class of elements, and the methods of named tuples.
PUBLIC_NAMES = {"_exit", "_Element", "_fields", "_field_defaults", "_replace", "_asdict", "_make"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def uses_of_internals(tree):
    """Internal imports, and private attributes that the module does not define itself."""
    nodes = list(ast.walk(tree))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)} | PUBLIC_NAMES
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own |= {each.attr for each in attributes if ast.unparse(each.value) in ("self", "cls")}
    yield from (each.attr for each in attributes if is_private(each.attr) and each.attr not in own)
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for each in node.names:
                name = f"{node.module}.{each.name}" if hasattr(node, "module") else each.name
                is_internal = name.startswith(INTERNAL_MODULES) or is_private(each.name)
                if is_internal and name.startswith("apache_beam") and name != PUBLIC_RUNNER:
                    yield name


def test_internals_are_used_only_where_the_manual_says():
    used = {
        path.relative_to(ROOT).as_posix(): set(uses_of_internals(ast.parse(path.read_bytes())))
        for path in ROOT.rglob("*.py")
    }
    assert "_flags" in used["runners/internals/beam_flags.py"]
    allowed = "runners/internals/", "native/kernel_cache.py"
    assert {
        name: found for name, found in used.items() if found and not name.startswith(allowed)
    } == {}


def test_the_installed_beam_passes_every_check():
    modules = pkgutil.walk_packages(internals.__path__, f"{internals.__name__}.")
    assert len([importlib.import_module(module.name) for module in modules]) > 10


def test_a_rename_in_beam_is_an_error():
    program = """
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
code = FnApiRunner.run_stages.__code__
names = tuple(name.replace("_execute_bundle", "_execute") for name in code.co_names)
FnApiRunner.run_stages.__code__ = code.replace(co_names=names)
from beam_ssj import pipeline_options
"""
    failed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: beam_ssj needs `_execute_bundle` in apache_beam" in failed.stderr


def sizes(items):
    return [len(each) for each in items]


@pytest.mark.parametrize(
    "check",
    [
        lambda: require_uses(sizes, "len", "gone"),
        lambda: require_attributes([], "append", "gone"),
    ],
)
def test_a_name_that_is_gone_is_named(check):
    with pytest.raises(ImportError, match="needs `gone`"):
        check()


def test_the_local_runner_keeps_no_side_input_in_a_cache():
    def check(_, extras):
        assert next(iter(extras)) == next(iter(extras)) == [1]
        assert next(iter(extras)) is not next(iter(extras))

    with beam.Pipeline(options=pipeline_options()) as pipeline:
        extras = beam.pvalue.AsIter(pipeline | "Extras" >> beam.Create([[1]]))
        pipeline | beam.Create([0]) | beam.Map(check, extras)
