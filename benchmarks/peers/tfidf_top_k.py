"""The scores of `match --top_k 10`, by scikit-learn and sp_matmul_rs on all cores.

Usage: tfidf_top_k.py LEFT.jsonl RIGHT.jsonl OUT.tsv both|words
"""

import json
import os
import re
import sys

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sp_matmul_rs import sp_matmul_topn

left_path, right_path, output, views = sys.argv[1:]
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
asked, targets = matrix[: len(left)], matrix[len(left) :].T.tocsr()
best = sp_matmul_topn(asked, targets, top_n=10, n_threads=len(os.sched_getaffinity(0))).tocoo()
with open(output, "w") as pairs:
    for row, column, score in zip(best.row, best.col, best.data, strict=True):
        pairs.write(f"{left[row]['id']}\t{right[column]['id']}\t{score:.6f}\n")
