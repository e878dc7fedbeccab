"""Large inputs under --memory, beside the same run with all the memory that it wants."""

import hashlib
import sys
import tempfile
from pathlib import Path

from harness import header, measure, ours, parser_for, show
from inputs import article_shards, sets_file

UNBOUNDED = "1T"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--memory", default="2G", help="default: %(default)s")
    parser.add_argument("--sets", type=int, default=20_000_000, help="default: %(default)s")
    parser.add_argument("--gigabytes", type=float, default=20, help="of articles (default: 20)")
    arguments = parser.parse_args()

    def articles() -> list[Path]:
        return article_shards(arguments.data, round(5 * arguments.gigabytes))

    cases = {
        "join": ("join", lambda: [sets_file(arguments.data, "zipf", arguments.sets)], "tsv"),
        "dedup": ("dedup", articles, "jsonl"),
        "dedup-lsh": ("dedup --method lsh", articles, "jsonl"),
    }
    header("Job", "Input", f"`--memory {arguments.memory}`", "Unbounded")
    for name in arguments.only or cases:
        job, make, extension = cases[name]
        files, timings = make(), []
        with tempfile.TemporaryDirectory() as folder:
            output, digests = Path(folder, f"output.{extension}"), set()
            for memory in arguments.memory, UNBOUNDED:
                flags = "--input", *files, "--output", output, "--memory", memory
                timings.append(measure(ours(*job.split(), *flags)))
                with output.open("rb") as written:
                    digests.add(hashlib.file_digest(written, "sha1").digest())
                output.unlink()  # the disk may not hold two
            if len(digests) > 1:
                sys.exit(f"{name}: the two runs differ")
        show(f"`{job}`", f"{sum(file.stat().st_size for file in files) / 1e9:.1f} GB", *timings)


if __name__ == "__main__":
    main()
