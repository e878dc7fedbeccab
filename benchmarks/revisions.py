"""The job revisions against merely iterating with mwxml, whole process."""

import bz2
import lzma
import shutil
import tempfile
from pathlib import Path

import py7zr
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import PEERS, in_turns, ours, parser_for, show

LARGE, SMALL = "wikiwho-large.xml.lzma", "chwiki-latest-pages-meta-history.xml.7z"
EXAMPLE = Path(__file__).parents[1] / "examples" / "history.xml"


def repacked(dump: Path, folder: Path, codec: str = "") -> Path:
    """The dump as plain XML or as bz2, made if it is missing."""
    made = folder / (dump.stem + codec)
    folder.mkdir(parents=True, exist_ok=True)
    if not made.exists() and dump.suffix == ".7z":
        with py7zr.SevenZipFile(dump) as archive:
            archive.extractall(folder)
    elif not made.exists():
        partial = made.with_name("partial")
        with lzma.open(dump) as source, (bz2.open if codec else open)(partial, "wb") as target:
            shutil.copyfileobj(source, target)
        partial.rename(made)
    return made


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("dumps", type=Path, help=f"the folder of {LARGE} and {SMALL}")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    large, small, runs = arguments.dumps / LARGE, arguments.dumps / SMALL, arguments.runs
    cases = {
        "start-up": lambda: EXAMPLE,
        "xml": lambda: repacked(large, arguments.data),
        "lzma": lambda: large,
        "bz2": lambda: repacked(large, arguments.data, ".bz2"),
        "chwiki": lambda: repacked(small, arguments.data),
    }
    with tempfile.TemporaryDirectory() as folder:
        diffs = Path(folder, "diffs.parquet")
        for case in arguments.only or cases:
            source = cases[case]()
            commands = {
                "ours": ours("revisions", "--input", source, "--output", diffs),
                "mwxml": [arguments.peer_python, PEERS / "wiki_history.py", source],
            }
            job, peer = in_turns(commands, runs, [source]).values()
            text = pc.sum(pq.read_table(diffs)["length"]).as_py()
            sizes = f"{diffs.stat().st_size:,} bytes for {text:,}"
            show(case, job, peer, f"{job.seconds / peer.seconds:.2f}", sizes)


if __name__ == "__main__":
    main()
