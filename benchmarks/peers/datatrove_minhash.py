"""datatrove's four MinHash stages on all cores: FOLDER_OF_SHARDS SCRATCH."""

import os
import sys

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.hashing import HashConfig
from datatrove.utils.word_tokenizers import WordTokenizer


class Spaces(WordTokenizer):
    """Much faster than its default, spaCy."""

    def word_tokenize(self, text):
        return text.split()

    def sent_tokenize(self, text):
        return [text]

    def span_tokenize(self, text):
        return [(0, len(text))]


if __name__ == "__main__":
    source, scratch = sys.argv[1:]
    config = minhash.MinhashConfig(5, 16, 6, hash_config=HashConfig(precision=32))
    signatures, buckets, gone = (f"{scratch}/{name}" for name in ("signatures", "buckets", "gone"))
    cores, read = os.cpu_count(), JsonlReader(source)
    write = JsonlWriter(f"{scratch}/kept", compression=None)
    stages = [
        ([read, minhash.MinhashDedupSignature(signatures, config, Spaces())], cores),
        ([minhash.MinhashDedupBuckets(signatures, buckets, config=config)], config.num_buckets),
        ([minhash.MinhashDedupCluster(buckets, gone, config)], 1),
        ([read, minhash.MinhashDedupFilter(gone), write], cores),
    ]
    for number, (steps, tasks) in enumerate(stages):
        LocalPipelineExecutor(
            steps, tasks, min(tasks, cores), f"{scratch}/logs{number}", start_method="fork"
        ).run()
