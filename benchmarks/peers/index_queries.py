"""Prints the median milliseconds of Index.query, and of datasketch's MinHash and query.

Usage: index_queries.py INDEX BATCH.jsonl. datasketch's own index holds only the batch.
"""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable

from datasketch import MinHash, MinHashLSH

from beam_ssj import Index


def sketch(text: str) -> MinHash:
    words, made = re.findall(r"[^\W_]+", text.lower()), BLANK.copy()
    made.update_batch({" ".join(words[at : at + 5]).encode() for at in range(len(words) - 4)})
    return made


def median(query: Callable[[str], object]) -> float:
    times = []
    for text in texts * 2:
        started = time.perf_counter()
        query(text)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[len(texts) :])


BLANK = MinHash(num_perm=128)
with open(sys.argv[2]) as lines:
    texts = [text[:4000] for line in lines if len(text := json.loads(line)["text"]) >= 4000]
theirs = MinHashLSH(threshold=0.8, num_perm=128)
for number, text in enumerate(texts):
    theirs.insert(number, sketch(text))
print(median(Index(sys.argv[1]).query), median(lambda text: theirs.query(sketch(text))))
