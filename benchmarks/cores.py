"""What more cores give: two of them measured, and 16 and 64 simulated.

The simulation replays a task log. The job runs on one core with the workers of the larger machine,
so it has that machine's tasks, and each worker's own start-up. The replay gives each task to the
first idle worker, and lets nothing run beside the launcher's own work. It gives threads no credit,
and knows nothing of memory bandwidth or disks.
"""

import heapq
import json
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from anchors import crawl_files
from harness import Timing, header, measure, ours, parser_for, show
from inputs import cached, histories_file
from match import people
from scale import short_documents

EXAMPLES = Path(__file__).parents[1] / "examples"
MEMORY_PER_CORE = 2  # GB of a simulated machine's budget
TEXTS = EXAMPLES / "headlines.csv"
# Each job's flags, the ending of its output, and its arguments for a run that is all start-up.
JOBS = {
    "dedup": ([], "jsonl", [TEXTS]),
    "join": (["--ngram", 5, "--threshold", 0.8], "tsv", [TEXTS]),
    "passages": ([], "jsonl", [TEXTS]),
    "match": ([], "tsv", [TEXTS, "--right", TEXTS]),
    "anchors": ([], "parquet", [EXAMPLES / "crawl.wat.gz"]),
    "revisions": ([], "parquet", [EXAMPLES / "history.xml"]),
}


def input_of(job: str, data: Path, wat: Path | None, is_long: bool) -> list[object]:
    if job == "match":
        count = 300_000 if is_long else 100_000
        left, right = (
            cached(data / f"people-{count}-{side}.csv", partial(people, count, side))
            for side in (0, 1)
        )
        return [left, "--right", right]
    if job == "anchors":
        return [*crawl_files(data, wat, 64 if is_long else 8)]
    if job == "revisions":
        page = data / "wikiwho-large.xml"
        return [histories_file(data, page, 10) if is_long else page]
    if is_long and job != "passages":
        return [*short_documents(data / "short", 20)]
    return [data / "linux.jsonl", data / "linux-next.jsonl"][: 1 + is_long]


def replay(log: Path) -> float:
    seconds = 0.0
    for stage in map(json.loads, log.read_text().splitlines()):
        ends = [0.0] * max(1, len({task["worker"] for task in stage["tasks"]}))
        for task in sorted(stage["tasks"], key=lambda each: each["waited"]):
            heapq.heapreplace(ends, ends[0] + task["processor"])
        seconds += stage["launcher"] + max(ends)
    return seconds


def on(cores: list[int], command: list[object]) -> Timing:
    return measure(["taskset", "-c", ",".join(map(str, cores)), *command])


def simulated(command: list[object], cores: int, log: Path) -> float:
    machine = "--workers", cores, "--memory", f"{max(8, MEMORY_PER_CORE * cores)}G"
    on(sorted(os.sched_getaffinity(0))[:1], [*command, *machine, "--beam_ssj_task_log", log])
    return replay(log)


def second_core(name: str, job: Callable[[int], list[object]], log: Path) -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]
    flags, _, tiny = JOBS[name]
    files = "--input", *tiny, "--output", f"{log.parent}/tiny/"
    start = measure(ours(name, *flags, *files), runs=3).seconds
    on([first, second], job(0))  # This compiles, and fills the page cache.
    one, two = on([first], job(0)).seconds, on([first, second], job(0)).seconds
    with ThreadPoolExecutor(2) as pool:
        apart = max(pool.map(on, [[first], [second]], [job(0), job(1)])).seconds
    gain, best = (one - start) / (two - start), 2 * one / apart
    predicted = simulated(job(0), 2, log)
    figures = [f"{one:.1f} s", f"{two:.1f} s", f"{gain:.2f}", f"{best:.2f}", f"{gain / best:.0%}"]
    show(f"`{name}`", *figures, f"{predicted:.1f} s")


def many_cores(name: str, job: Callable[[int], list[object]], log: Path, counts: list[int]) -> None:
    one = on(sorted(os.sched_getaffinity(0))[:1], job(0)).seconds
    times = [simulated(job(0), cores, log) for cores in counts]
    show(f"`{name}`", f"{one:.0f} s", *(f"{each:.1f} s, {one / each:.1f} times" for each in times))


def command(name: str, source: list[object], folder: Path, number: int) -> list[object]:
    flags, ending, _ = JOBS[name]
    (output := folder / f"{number}.{ending}").unlink(missing_ok=True)
    return ours(name, *flags, "--input", *source, "--output", output)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--simulate", type=int, nargs="+", metavar="CORES", help="on longer inputs")
    parser.add_argument("--wat", type=Path, help="a real WAT file, to make the crawl from")
    arguments = parser.parse_args()
    if arguments.simulate:
        header("Job", "One core", *(f"{cores} cores, simulated" for cores in arguments.simulate))
    else:
        columns = "The second gives", "It gives two jobs", "Share", "Two, simulated"
        header("Job", "One core", "Two", *columns)
    for name in arguments.only or JOBS:
        source = input_of(name, arguments.data, arguments.wat, bool(arguments.simulate))
        with tempfile.TemporaryDirectory(dir=arguments.data) as folder:
            job, log = partial(command, name, source, Path(folder)), Path(folder, "log")
            if arguments.simulate:
                many_cores(name, job, log, arguments.simulate)
            else:
                second_core(name, job, log)


if __name__ == "__main__":
    main()
