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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Timing, header, measure, ours, parser_for, show
from inputs import cached
from match import people

EXAMPLES = Path(__file__).parents[1] / "examples"
MEMORY_PER_CORE = 2  # GB of a simulated machine's budget


def jobs(data: Path, records: int) -> dict[str, tuple[list[object], list[object], str]]:
    """Gives each job's arguments for a large input and for a tiny one, and its output's ending."""
    linux, texts = ["--input", data / "linux.jsonl"], ["--input", EXAMPLES / "headlines.csv"]
    left, right = (
        cached(data / f"people-{records}-{side}.csv", lambda: people(records, side))  # noqa: B023
        for side in (0, 1)
    )
    crawl, history = ["--input", EXAMPLES / "sites.wat"], ["--input", EXAMPLES / "history.xml"]
    return {
        "dedup": (linux, texts, "jsonl"),
        "join": ([*linux, "--ngram", 5, "--threshold", 0.8], texts, "tsv"),
        "passages": (linux, texts, "jsonl"),
        "match": (["--input", left, "--right", right], [*texts, "--right", texts[1]], "tsv"),
        "anchors": (["--input", data / "crawl-*.wat.gz"], crawl, "parquet"),
        "revisions": (["--input", data / "wikiwho-large.xml"], history, "parquet"),
    }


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


def second_core(name: str, large: list[object], tiny: list[object], ending: str, out: Path) -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]

    def job(number: int = 0) -> list[object]:
        (output := out / f"{number}.{ending}").unlink(missing_ok=True)
        return ours(name, *large, "--output", output)

    start = measure(ours(name, *tiny, "--output", out / f"tiny.{ending}"), runs=3).seconds
    one, two = on([first], job()).seconds, on([first, second], job()).seconds
    with ThreadPoolExecutor(2) as pool:
        apart = max(pool.map(on, [[first], [second]], [job(0), job(1)])).seconds
    gain, best = (one - start) / (two - start), 2 * one / apart
    predicted = simulated(job(), 2, out / "log")
    figures = [f"{one:.1f} s", f"{two:.1f} s", f"{gain:.2f}", f"{best:.2f}", f"{gain / best:.0%}"]
    show(f"`{name}`", *figures, f"{predicted:.1f} s")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--records", type=int, default=200_000, help="a side, for `match`")
    parser.add_argument("--simulate", type=int, nargs="+", metavar="CORES")
    parser.add_argument("--input", help="another input for the chosen jobs, such as a larger one")
    arguments = parser.parse_args()
    chosen = jobs(arguments.data, arguments.records)
    if arguments.simulate:
        header("Job", "One core", *(f"{cores} cores, simulated" for cores in arguments.simulate))
    else:
        columns = "The second gives", "It gives two jobs", "Share", "Two, simulated"
        header("Job", "One core", "Two", *columns)
    for name in arguments.only or chosen:
        large, tiny, ending = chosen[name]
        large[1] = arguments.input or large[1]
        with tempfile.TemporaryDirectory(dir=arguments.data) as folder:
            if not arguments.simulate:
                second_core(name, large, tiny, ending, Path(folder))
                continue
            command = ours(name, *large, "--output", f"{folder}/parts/")
            one = on(sorted(os.sched_getaffinity(0))[:1], command).seconds
            times = [simulated(command, cores, Path(folder, "log")) for cores in arguments.simulate]
            show(f"`{name}`", f"{one:.0f} s", *(f"{t:.1f} s, {one / t:.1f} times" for t in times))


if __name__ == "__main__":
    main()
