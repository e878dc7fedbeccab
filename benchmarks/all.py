"""Measures every figure again, by running each command of docs/benchmarks.md in turn.

It takes hours. A command that fails, for want of a peer or a corpus, is named at the end.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from harness import parser_for

ROOT = Path(__file__).parents[1]


def commands() -> list[str]:
    page = (ROOT / "docs/benchmarks.md").read_text().replace("\\\n", "")
    return re.findall(r"^python (benchmarks/(?!all\.py).*)", page, re.MULTILINE)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--public", type=Path, default=ROOT / "../shared/data", help="public files")
    parser.add_argument("--list", action="store_true", help="only print the commands")
    arguments = parser.parse_args()
    data, public = arguments.data.resolve(), arguments.public.resolve()
    failed = []
    for line in commands():
        words = [
            word.replace("$DATA", str(data)).replace("$PUBLIC", str(public))
            for word in shlex.split(line, comments=True)
        ]
        if arguments.only and Path(words[0]).stem not in arguments.only:
            continue
        shared = ["--data", str(data), "--peer_python", arguments.peer_python]
        command = [sys.executable, words[0], *shared, *words[1:]]
        print(f"\n$ {shlex.join(command)}", flush=True)
        if not arguments.list and subprocess.call(command, cwd=ROOT):
            failed.append(words[0])
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
