import importlib
import sys

from beam_ssj.native import compiler

SOURCES = {
    "kernels": "from beam_ssj.near import (\n    FACTOR,\n)\n"
    "from beam_ssj.native.compiler import kernel\n"
    "@kernel\ndef scaled(n):\n    return n * FACTOR\n",
    "near": "from beam_ssj import far\nFACTOR = far.FACTOR\n",
    "far": "FACTOR = 2\n",
    "unused": "",
}


def test_a_kernel_is_kept_until_a_source_that_it_uses_changes(tmp_path, monkeypatch):
    package = tmp_path / "beam_ssj"
    package.mkdir()
    for name, text in SOURCES.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.setattr(compiler, "_ROOT", tmp_path)
    monkeypatch.setattr("beam_ssj.__path__", [str(package)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def in_a_new_run():
        compiler._digest_of_sources.cache_clear()
        try:
            scaled = importlib.import_module("beam_ssj.kernels").scaled
            return scaled(10), bool(scaled.stats.cache_hits)
        finally:
            for name in "kernels", "near", "far":
                del sys.modules[f"beam_ssj.{name}"], vars(sys.modules["beam_ssj"])[name]

    assert in_a_new_run() == (20, False)
    (package / "unused.py").write_text("CHANGED = True\n")
    assert in_a_new_run() == (20, True)
    (package / "far.py").write_text("FACTOR = 3\n")
    assert in_a_new_run() == (30, False)
