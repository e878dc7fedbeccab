"""The job `anchors` against a plain script and against mere decompression, whole process."""

import csv
import gzip
import re
import sys
import tempfile
from pathlib import Path

from harness import PEERS, Timing, header, in_turns, measure, ours, parser_for, show
from publicsuffixlist import PublicSuffixList
from warcio import ArchiveIterator

FILES, FILE_BYTES = 8, 26_000_000
MARK = b"\0"  # where a copy's number goes
TINY = Path(__file__).parents[1] / "examples" / "crawl.wat.gz"
JOBS = {"links": "links", "edges": "edges --level host"}
SUFFIXES = PublicSuffixList(only_icann=True)
DECOMPRESS = """
import sys
from isal import igzip
for path in sys.argv[1:]:
    with igzip.open(path) as stream:
        while stream.read(1 << 17):
            pass
"""


def marked(content: bytes) -> bytes:
    """With a mark in every registered domain, so that links stay internal or external."""

    def mark_host(found: re.Match[bytes]) -> bytes:
        host = found[0].lower()
        domain = SUFFIXES.privatesuffix(host.decode()) or host.decode().removesuffix(".")
        name, _, suffix = domain.encode().partition(b".")
        # An address or a Punycode name with a mark in it would no longer be valid.
        if not suffix or not host.endswith(suffix) or suffix[-1:].isdigit() or b"xn--" in name:
            return host
        return host[: -len(suffix) - 1] + MARK + b"." + suffix

    content = re.sub(rb"(?<=://)[A-Za-z0-9.-]+|(?<=\"//)[A-Za-z0-9.-]+", mark_host, content)
    return re.sub(rb'("text":"(?:[^"\\]|\\.)+)"', rb"\1 " + MARK + b'"', content)


def crawl_files(folder: Path, sample: Path | None, count: int) -> list[Path]:
    """Copies of a real WAT file, of which no two share a host or an anchor."""
    paths = [folder / f"crawl-{number:02}.wat.gz" for number in range(count)]
    if all(path.exists() for path in paths):
        return paths
    if sample is None:
        sys.exit("--wat must name a WAT file to make the input from")
    with sample.open("rb") as stream:
        records = [
            (record.rec_headers, marked(record.content_stream().read()))
            for record in ArchiveIterator(stream)
        ]
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        if path.exists():
            continue
        made, copy = bytearray(), 0
        while len(made) < FILE_BYTES:
            for headers, template in records:
                content = template.replace(MARK, f"x{number}x{copy}".encode())
                headers.replace_header("Content-Length", str(len(content)))
                made += gzip.compress(headers.to_bytes() + content + b"\r\n\r\n", 6, mtime=0)
            copy += 1
        path.write_bytes(made)
    return paths


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--wat", type=Path, help="a real WAT file, to make the input from")
    parser.add_argument("--files", type=int, default=FILES, help="of 26 MB each")
    parser.add_argument("--runs", type=int, default=3, help="to take the median of")
    arguments = parser.parse_args()
    chosen = arguments.only or ["decompress", "links", "edges", "plain"]
    files = crawl_files(arguments.data, arguments.wat, arguments.files)
    size = f"{sum(file.stat().st_size for file in files) // 10**6} MB"
    header(size, "Takes", "Against anchors, start-up aside")
    with tempfile.TemporaryDirectory() as folder:
        found, other = Path(folder, "ours.tsv"), Path(folder, "other.tsv")
        start_up = measure(ours("anchors", "--input", TINY, "--output", other), 3)
        show("start-up: anchors on four pages", start_up, "")
        inputs = ["--input", *files, "--output"]
        commands = {"anchors": ours("anchors", *inputs, found)}
        jobs = [job for case, job in JOBS.items() if case in chosen]
        commands |= {job: ours(*job.split(), *inputs, other) for job in jobs}
        if "decompress" in chosen:
            commands["decompressing with isal"] = [sys.executable, "-c", DECOMPRESS, *files]
        timings = in_turns(commands, arguments.runs, files)
        alone = timings.pop("anchors")
        with found.open(encoding="utf-8", newline="") as lines:
            counts = dict(list(csv.reader(lines, delimiter="\t"))[1:])
        show(f"anchors, {len(counts):,} distinct", alone, 1)

        def compare(name: str, taken: Timing) -> None:
            seconds = taken.seconds - start_up.seconds * (name in jobs)
            show(name, taken, f"{seconds / (alone.seconds - start_up.seconds):.2f}")

        for name, taken in timings.items():
            compare(name, taken)
        if "plain" in chosen:
            script = [arguments.peer_python, PEERS / "plain_anchors.py", other, *files]
            compare("plain script", measure(script))
            with other.open(encoding="utf-8") as lines:
                if dict(line[:-1].split("\t") for line in lines) != counts:
                    sys.exit("the plain script gave other counts")


if __name__ == "__main__":
    main()
