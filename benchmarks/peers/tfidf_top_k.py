"""The scores of `match --top_k 10`, by scikit-learn and sp_matmul_rs on all cores.

Usage: tfidf_top_k.py LEFT.jsonl RIGHT.jsonl OUT.tsv both|words QUERIES

It searches for so many left records, evenly spread, and writes the seconds that the others would
have taken to OUT.json.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sp_matmul_rs import sp_matmul_topn

left_path, right_path, output, views, queries = sys.argv[1:]
with open(left_path) as ours, open(right_path) as theirs:
    left, right = list(map(json.loads, ours)), list(map(json.loads, theirs))
texts = [" ".join(re.findall(r"[^\W_]+", row["text"].lower())) for row in left + right]


def vectors(**tokens: object) -> object:
    vectorizer = TfidfVectorizer(
        lowercase=False, sublinear_tf=True, smooth_idf=False, norm=None, dtype=np.float32, **tokens
    )
    matrix = vectorizer.fit_transform(texts)
    matrix.data *= (1 - 1 / vectorizer.idf_)[matrix.indices]  # scikit-learn adds 1 to ln(N / df)
    return normalize(matrix)


matrix = vectors(analyzer=str.split)
if views == "both":
    matrix = hstack([matrix, vectors(analyzer="char", ngram_range=(3, 3))], "csr") * 0.5**0.5
rows = np.arange(0, len(left), len(left) // int(queries))
asked, targets = matrix[rows], matrix[len(left) :].T.tocsr()
cores = len(os.sched_getaffinity(0))
started = time.perf_counter()
best = sp_matmul_topn(asked, targets, top_n=10, sort=True, n_threads=cores).tocoo()
unsearched = (time.perf_counter() - started) * (len(left) / len(rows) - 1)
Path(output).with_suffix(".json").write_text(json.dumps(unsearched))
with open(output, "w") as pairs:
    for row, column, score in zip(rows[best.row], best.col, best.data, strict=True):
        pairs.write(f"{left[row]['id']}\t{right[column]['id']}\t{score:.6f}\n")
