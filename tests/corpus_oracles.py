"""The obvious Python for repeated passages and test-set leaks."""

import gzip
import json
import random
import re
from fractions import Fraction

WORD = re.compile(r"[^\W_]+")
SYMBOL = re.compile(r"[^\W_]+|\+")  # the only sign in `patchwork`
ANY_TOKEN = re.compile(r"[^\W_]+|\S")
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def words_of(text, token=WORD):
    return tuple(word.lower() for word in token.findall(text))


def cuts(documents, unit, min_words):
    """(id, start, end, first id) for (id, text) rows in input order."""
    seen, found = {}, []
    for identifier, text in documents:
        if unit == "words":
            found += _stretches(identifier, text, min_words, seen)
            continue
        for start, end in _lines(text, unit == "paragraph"):
            if (words := words_of(text[start:end], ANY_TOKEN)) in seen:
                found.append((identifier, start, end, seen[words]))
            elif len(words_of(text[start:end])) >= min_words:
                seen[words] = identifier
    return found


def _stretches(identifier, text, length, seen):
    spans, words, stretches = list(SYMBOL.finditer(text)), words_of(text, SYMBOL), []
    for at in range(len(words) - length + 1):
        window = words[at : at + length]
        if window not in seen:
            seen[window] = identifier
        elif stretches and at <= stretches[-1][1]:
            stretches[-1][1] = at + length
        else:
            stretches.append([at, at + length, seen[window]])
    found = [(identifier, spans[a].start(), spans[b - 1].end(), first) for a, b, first in stretches]
    return [cut for cut in found if len(words_of(text[cut[1] : cut[2]])) >= length]


def _lines(text, paragraphs):
    spans, follows_blank = [], False
    for line in LINE.finditer(text):
        is_blank = not line[0].strip(" \t\r\n\v\f")
        if not paragraphs or not spans or (follows_blank and not is_blank):
            spans.append([line.start(), line.end()])
        spans[-1][1], follows_blank = line.end(), is_blank
    return spans


def left_after(documents, found):
    """The (id, text) rows that stay."""
    kept = []
    for identifier, text in documents:
        own = [cut for cut in found if cut[0] == identifier]
        for _, start, end, _ in reversed(own):
            text = text[:start] + text[end:]
        if not own or words_of(text, SYMBOL):
            kept.append((identifier, text))
    return kept


def leaks(documents, items, ngram=8, threshold="0.7", min_words=5):
    """(id, item id, coverage). A threshold of 0 asks for one gram."""
    found = []
    for item, item_text in items:
        words = words_of(item_text)
        length = min(ngram, len(words))
        for identifier, text in documents if len(words) >= min_words else ():
            grams = _grams(words, length)
            share = Fraction(len(grams & _grams(words_of(text), length)), len(grams))
            if share and share >= Fraction(threshold):
                found.append((identifier, item, float(share)))
    return sorted(found)


def _grams(words, length):
    return {words[at : at + length] for at in range(len(words) - length + 1)}


def patchwork(seed, count=25, longest=60):
    """(id, text) rows that borrow from each other and from themselves, some in tight loops."""
    rng = random.Random(seed)
    vocabulary = ["é", "Straße", "ДА", "x1", *"abcdefghijklmnopq"][: rng.choice([2, 4, 21])]
    gaps = [" "] * 8 + [", ", "\n", "\n", "\r\n", "\n\n", "\r", ".\n \n\n", " + "]
    written, documents = [], []
    for number in range(count):
        parts = []
        for _ in range(rng.randint(0, 4)):
            size, start = rng.randint(1, longest), rng.randint(0, len(written))
            fresh = [rng.choice(vocabulary) + rng.choice(gaps) for _ in range(size)]
            looped = (fresh[: rng.randint(1, 4)] * size)[:size]
            parts += rng.choice([fresh, fresh, looped, *[written[start : start + size]] * 3])
            written += parts[-size:]
        text = rng.choice(["", "", "“", "\n"]) + "".join(parts)
        text = rng.choice([text, text, text.rstrip(), text.replace("a", "A")])
        is_copy = documents and rng.random() < 0.1
        documents.append((str(number), rng.choice(documents)[1] if is_copy else text))
    return documents


def write_rows(path, rows):
    lines = "".join(json.dumps({"id": key, "text": text}) + "\n" for key, text in rows).encode()
    path.write_bytes(gzip.compress(lines) if path.suffix == ".gz" else lines)


def read_rows(path):
    return [tuple(json.loads(line).values()) for line in path.read_bytes().splitlines()]
