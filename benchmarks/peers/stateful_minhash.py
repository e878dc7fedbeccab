"""A stateful DoFn around datasketch's MinHashLSH, written to be fast.

It decides each row as it arrives, so it neither waits for the watermark nor verifies a candidate.
Its index stays in the worker's memory, and the state has the signatures to make it again from.
"""

import collections
import re

import apache_beam as beam
import numpy as np
from apache_beam.coders import PickleCoder
from apache_beam.transforms import userstate
from datasketch import LeanMinHash, MinHash, MinHashLSH

_EMPTY = MinHash(num_perm=128)
RECENT = collections.deque()  # (time, id, signature), oldest first


def logged_bytes():
    return len(RECENT) * np.asarray(_EMPTY.hashvalues).nbytes


def signed(row):
    words, sketch = re.findall(r"\w+", row["text"].lower()), _EMPTY.copy()
    shingles = {" ".join(words[at : at + 5]) for at in range(max(len(words) - 4, bool(words)))}
    sketch.update_batch([shingle.encode() for shingle in shingles])
    return 0, (row, LeanMinHash(sketch) if shingles else None)


class DropRecentCopies(beam.DoFn):
    LOG = beam.DoFn.StateParam(userstate.BagStateSpec("log", PickleCoder()))
    TIME = beam.DoFn.TimestampParam

    def __init__(self, within):
        self._within, self._index, self._expired = within, None, 0

    def process(self, element, time=TIME, log=LOG):
        (row, sketch), now = element[1], float(time)
        if self._index is None:
            self._index = MinHashLSH(threshold=0.8, num_perm=128)
            RECENT.clear()
            for entry in sorted(log.read(), key=lambda entry: entry[0]):
                self._remember(entry)
        while RECENT and RECENT[0][0] < now - self._within:
            self._index.remove(RECENT.popleft()[1])
            self._expired += 1
        if self._expired > len(RECENT):
            log.clear()
            self._expired = 0
            for entry in RECENT:
                log.add(entry)
        if sketch is None:
            yield row
        elif not self._index.query(sketch):
            self._remember(entry := (now, row["id"], sketch))
            log.add(entry)
            yield row

    def _remember(self, entry):
        RECENT.append(entry)
        self._index.insert(*entry[1:], check_duplication=False)


def deduplicated(rows, within):
    keyed = rows | beam.Map(signed).with_output_types(tuple[int, object])
    return keyed | beam.ParDo(DropRecentCopies(within))
