"""Fills Numba's cache by running small jobs, and names the kernels that they leave to workers."""

import contextlib
import importlib
import pkgutil
import random
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import beam_ssj
from beam_ssj.cli.job_table import EXAMPLES
from beam_ssj.main import main

# A kernel is compiled for each mix of argument types, so real jobs do the calling.
COMMANDS = (
    *(f"{job} {flags}" for job, flags in EXAMPLES.items()),
    "join --input texts.txt --output out.tsv --num_shards 4",
    "join --input texts.txt --output out.tsv --ngram 2 --right texts.txt --max_task_tokens 500",
    "join --input texts.txt --output out.tsv --method pairwise --tokenizer chars --ngram 3",
    "preprocess --input texts.txt --output out.txt --tokenizer whitespace --stopwords stop.txt",
    "join --input texts.txt --output out.tsv --method lsh --num_shards 4",
    "dedup --input texts.txt --output out.txt",
    "dedup --input licensed.txt --output out.txt --report out.html",
)


def write_inputs() -> None:
    chance = random.Random(0)
    words = [f"wÖrd{number}" for number in range(300)]
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 40))) for _ in range(1000)]
    Path("texts.txt").write_text("\n".join(texts + texts[:10]), encoding="utf-8")
    # A shared header makes matches that are no duplicates, which only the sweep can decide.
    licensed = (f"{' '.join(words[:100])} {text}" for text in texts[:200])
    Path("licensed.txt").write_text("\n".join(licensed), encoding="utf-8")
    Path("stop.txt").write_text(words[0], encoding="utf-8")


def uncompiled_kernels() -> list[str]:
    modules = pkgutil.walk_packages(beam_ssj.__path__, "beam_ssj.")
    return [
        f"{module.name}.{name}"
        for module in modules
        if "kernels" in module.name
        for name, value in vars(importlib.import_module(module.name)).items()
        if isinstance(value, Dispatcher) and value.stats.cache_path and not value.signatures
    ]


if __name__ == "__main__":
    examples = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(examples, "examples")
        write_inputs()
        for command in COMMANDS:
            if main(shlex.split(command)):
                sys.exit(f"failed: {command}")
    if missed := uncompiled_kernels():
        print("a worker that needs one of these will compile it:", *missed)
