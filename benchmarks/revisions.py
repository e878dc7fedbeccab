"""The job revisions on one huge page, against mwxml and deltas, whole process."""

import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import PEERS, measure, ours, parser_for, show

from beam_ssj.io.storage.files import File
from beam_ssj.revisions.diffs import drafts, settled
from beam_ssj.revisions.formats.dump_ranges import DumpRange
from beam_ssj.revisions.formats.histories import dump_histories
from beam_ssj.revisions.selection import Selection

CASES = "lzma", "xml", "bz2", "deltas"
SAMPLE = 300


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("dump", type=Path, help="X.xml.lzma; --data holds X.xml and X.xml.bz2")
    arguments = parser.parse_args()
    plain = arguments.data / arguments.dump.stem
    peer = arguments.peer_python, PEERS / "wiki_history.py"
    with tempfile.TemporaryDirectory() as folder:
        diffs = Path(folder, "diffs.parquet")
        job = ours("revisions", "--output", diffs, "--input")
        for case in arguments.only or CASES:
            if case == "lzma":
                show("lzma", measure([*job, arguments.dump]))
                text = pc.sum(pq.read_table(diffs)["length"]).as_py()
                show("Parquet", f"{diffs.stat().st_size:,} bytes", f"of {text:,}")
                show("mwxml", measure([*peer, arguments.dump]))
            elif case == "deltas":
                idle, busy = (measure([*peer, arguments.dump, count]) for count in (0, SAMPLE))
                show(f"deltas, {SAMPLE} revisions", f"{busy.seconds - idle.seconds:.2f} s")
                show(f"ours, {SAMPLE} revisions", f"{first_revisions(arguments.dump):.3f} s")
            else:
                source = plain if case == "xml" else f"{plain}.bz2"
                for workers in (1, 2) * (3 if case == "xml" else 1):
                    show(f"{case}, {workers}", measure([*job, source, "--workers", workers]))
                show(f"{case}, mwxml", measure([*peer, source]))


def first_revisions(dump: Path) -> float:
    """Seconds to read and diff the sample in this process, which leaves start-up aside."""
    file = File(dump.name, str(dump), dump.stat().st_size)
    started = time.perf_counter()
    histories = dump_histories(DumpRange(file), Selection(), "utf8", print, Counter())
    list(islice(settled(drafts(next(histories).steps)), SAMPLE))
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
