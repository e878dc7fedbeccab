"""The feature's jobs, and the flags that they share."""

JOBS = {
    "lsh": "write the blocks of MinHash LSH",
    "evaluate": "measure one LSH setting against the true pairs",
    "sweep": "measure a grid of LSH settings, and pick the cheapest",
    "generate": "write random sentences to try settings on",
}

EXAMPLES = {
    "lsh": "--input examples/headlines.csv --num_hashes 40 --rows_per_band 4 --output blocks.tsv",
    "evaluate": "--input examples/headlines.csv --threshold 0.6 --num_hashes 40 --rows_per_band 4",
    "sweep": "--input examples/headlines.csv --threshold 0.6 --recall 0.9 --output sweep.tsv",
    "generate": "--words examples/words.txt --top_words 20 --count 2000 --output sentences.txt",
}
