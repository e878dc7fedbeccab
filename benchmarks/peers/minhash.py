"""From JSON Lines to MinHash candidates: LIBRARY INPUT BANDS ROWS NGRAM PAIRS [THRESHOLD].

Each uses its own bulk calls, and cuts words at spaces with no folding of case, which is cheapest.
"""

import json
import sys

library, source, target = sys.argv[1], sys.argv[2], sys.argv[6]
BANDS, ROWS, NGRAM = map(int, sys.argv[3:6])
THRESHOLD, BATCH = float(sys.argv[7]) if sys.argv[7:] else 0.8, 500


def shingles(text):
    words = text.split()
    return list(map(" ".join, zip(*(words[start:] for start in range(NGRAM)), strict=False)))


def rensa(texts):
    from rensa import RMinHash, RMinHashLSH

    sketches = []
    for start in range(0, len(texts), BATCH):
        batch = list(map(shingles, texts[start : start + BATCH]))
        sketches += RMinHash.from_token_sets(batch, num_perm=BANDS * ROWS, seed=42)
    index = RMinHashLSH(THRESHOLD, BANDS * ROWS, BANDS)
    index.insert_many(sketches)
    return index.query_all(sketches)


def gaoya(texts):
    from gaoya.minhash import MinHashStringIndex

    index = MinHashStringIndex(
        32, THRESHOLD, BANDS, ROWS, None, "word", False, (NGRAM, NGRAM), "smallvec"
    )
    index.par_bulk_insert_docs(list(range(len(texts))), texts)
    return index.par_bulk_query(texts)


def datasketch(texts):
    from datasketch import MinHash, MinHashLSH

    encoded = ([shingle.encode() for shingle in shingles(text)] for text in texts)
    sketches = list(MinHash.generator(encoded, num_perm=BANDS * ROWS))
    index = MinHashLSH(num_perm=BANDS * ROWS, params=(BANDS, ROWS))
    with index.insertion_session() as session:
        for number, sketch in enumerate(sketches):
            session.insert(number, sketch, check_duplication=False)
    return map(index.query, sketches)


with open(source) as lines:
    records = list(map(json.loads, lines))
search = {"rensa": rensa, "gaoya": gaoya, "datasketch": datasketch}[library]
with open(target, "w") as out:
    for one, others in enumerate(search([record["text"] for record in records])):
        out.writelines(f"{records[one]['id']}\t{records[n]['id']}\n" for n in others if n > one)
