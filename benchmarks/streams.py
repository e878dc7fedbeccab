"""`Deduplicate(within=...)` on Prism, beside a stateful DoFn around datasketch.

A corpus of JSON Lines is replayed in its own order, a thousand rows a second of event time, for ten
times the horizon. The watermark moves once a second.
"""

import argparse
import gzip
import itertools
import json
import subprocess
import sys
import time

import apache_beam as beam
import psutil
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms.window import TimestampedValue
from harness import header, parser_for, show

_PER_SECOND, _PER_WATERMARK, _HORIZONS = 1000, 1000, 10
_SEEN = "benchmark_rows"  # a module, which the loopback worker's copy of our functions finds too


def ours(rows, within):
    from beam_ssj import Deduplicate

    return rows | Deduplicate(within=within, id="id", text="text")


def our_state():
    from beam_ssj.dedup.transforms.stateful import CACHE

    return CACHE.logged_bytes()


def theirs(rows, within):
    from peers.stateful_minhash import deduplicated

    return deduplicated(rows, within)


def their_state():
    from peers.stateful_minhash import logged_bytes

    return logged_bytes()


CASES = {"beam_ssj": (ours, our_state), "datasketch": (theirs, their_state)}


def processor_seconds():
    """Counts this process, which is also the worker, and Prism."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True)))


def replay(case, texts, prism):
    """Gives the rows kept, wall and processor seconds, and the largest state in each horizon."""
    (transform, state), horizon = CASES[case], len(texts) // _HORIZONS
    seen = sys.modules[_SEEN] = argparse.Namespace(texts=texts, kept=0, sizes=[0] * (_HORIZONS + 1))
    stream = TestStream()
    for start in range(0, len(texts), _PER_WATERMARK):
        numbers = range(start, min(start + _PER_WATERMARK, len(texts)))
        stream.add_elements([TimestampedValue(n, n / _PER_SECOND) for n in numbers])
        stream.advance_watermark_to(numbers.stop / _PER_SECOND)

    def note(row):
        seen, period = sys.modules[_SEEN], row["id"] // horizon
        seen.kept += 1
        if seen.kept % 50 == 0:
            seen.sizes[period] = max(seen.sizes[period], state())

    flags = "--runner=PrismRunner", f"--prism_location={prism}", "--streaming"
    flags += ("--experiments=prism_disable_sdf_split",)  # or the peer could lose state
    started = time.perf_counter(), processor_seconds()
    with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
        numbers = pipeline | stream.advance_watermark_to_infinity()
        rows = numbers | beam.Map(lambda n: {"id": n, "text": sys.modules[_SEEN].texts[n]})
        transform(rows, horizon / _PER_SECOND) | beam.Map(note)
    wall, processor = time.perf_counter() - started[0], processor_seconds() - started[1]
    return seen.kept, wall, processor, seen.sizes[:_HORIZONS]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--corpus", required=True, help="such as reuters21578.jsonl.gz")
    parser.add_argument("--rows", type=int, help="take only the first")
    parser.add_argument("--prism", help="default: what scripts/prism builds")
    arguments = parser.parse_args()
    packages = "import sysconfig; print(sysconfig.get_path('purelib'))"
    sys.path.append(
        subprocess.check_output([arguments.peer_python, "-c", packages], text=True).strip()
    )
    prism = arguments.prism or subprocess.check_output(["scripts/prism"], text=True).strip()
    with (gzip.open if arguments.corpus.endswith(".gz") else open)(arguments.corpus, "rt") as lines:
        texts = [json.loads(line)["text"] or "" for line in itertools.islice(lines, arguments.rows)]
    header("Tool", "Removed", "Events a second", "A processor second", "State by horizon, MB")
    for case in arguments.only or CASES:
        replay(case, texts[:20], prism)  # This loads the libraries and the kernels.
        kept, wall, processor, sizes = replay(case, texts, prism)
        rates = (f"{len(texts) / seconds:,.0f}" for seconds in (wall, processor))
        show(case, len(texts) - kept, *rates, " ".join(f"{size / 1e6:.1f}" for size in sizes))


if __name__ == "__main__":
    main()
