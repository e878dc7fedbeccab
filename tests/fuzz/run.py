"""Runs the coverage-guided fuzzer atheris on some targets, or lists them.

    pip install atheris
    python tests/fuzz/run.py a.csv a.tsv -max_total_time=120

Arguments with a leading "-" go to libFuzzer. An input that fails is saved as crash-* in the working
folder. Its first byte chooses among the named targets, and the rest is their content.

Kernels run with bounds checks, but the fuzzer cannot see their branches. NUMBA_DISABLE_JIT=1 shows
those too, for inputs that are too short for vector instructions: add -max_len=60.
"""

import contextlib
import functools
import os
import re
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))


def compiled_modules():
    """Numba cannot compile a function that the fuzzer has instrumented."""
    root = Path(__file__).parents[2]
    paths = [] if os.environ.get("NUMBA_DISABLE_JIT") else (root / "beam_ssj").rglob("*.py")
    compiled = (path for path in paths if re.search("^@(kernel|step)", path.read_text(), re.M))
    return [".".join(path.relative_to(root).with_suffix("").parts) for path in compiled]


def main():
    import atheris

    with atheris.instrument_imports(include=["beam_ssj"], exclude=compiled_modules()):
        from fuzz.target import all_targets

        known = all_targets()
        targets = [known[name] for name in sys.argv[1:] if not name.startswith("-")]
        if not targets:
            sys.exit(" ".join(known))
        folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
        (corpus := folder / "corpus").mkdir()
        for number, target in enumerate(targets):
            for index, seed in enumerate(target.seeds):
                with contextlib.suppress(NotImplementedError):  # of a vector without the compiler
                    target.check(folder, seed)  # loads the modules that are imported late
                (corpus / f"{number}-{index}").write_bytes(bytes([number]) + seed)
    flags = [flag for flag in sys.argv[1:] if flag.startswith("-")]
    atheris.Setup([sys.argv[0], str(corpus), *flags], functools.partial(one, targets, folder))
    atheris.Fuzz()


def one(targets, folder, data):
    if data:
        targets[data[0] % len(targets)].check(folder, data[1:])


if __name__ == "__main__":
    main()
