"""The obvious Python, which the compiled code is held against."""

import itertools
import random
import re
import unicodedata
from fractions import Fraction


def words(text):
    spaced = []
    for character in unicodedata.normalize("NFKC", text).lower():
        name = unicodedata.name(character, "")
        if unicodedata.category(character)[0] not in "LMN":
            spaced.append(" ")
        elif name.startswith(("CJK", "HIRAGANA", "KATAKANA")):
            spaced.append(f" {character} ")
        else:
            spaced.append(character)
    return "".join(spaced).split()


def _is_sign(character):
    if "\u2500" <= character <= "\u259f" or character in "\ufffc\ufffd":
        return False
    is_emoji = "\U0001f000" <= character <= "\U0001faff" and not character.isalnum()
    is_symbol = unicodedata.category(character) in ("Sm", "Sc", "So")
    return is_emoji or is_symbol or character in "-!#%&*/@\\^()[]{}§·٪‰‱′"


def _is_letter(character):
    unspaced = unicodedata.name(character, "").startswith(("CJK", "HIRAGANA", "KATAKANA", "THAI"))
    kind = unicodedata.category(character)[0]
    return kind in "LMN" and character not in "0123456789" and (kind == "M" or not unspaced)


def _is_punctuation(before, sign, after):
    """Whether a sign is only punctuation between these texts."""
    spaces = "".join(map(chr, range(33)))
    if sign in "([{)]}":
        outside = (" " + before.rstrip(spaces))[-1] if sign in "([{" else after.lstrip(spaces)[:1]
        return outside in "()[]{}!" or not _is_sign(outside) or _HALF_FLAG.match(outside)
    if sign == "!":
        last, following = f" {before}"[-1], f"{after} "[0]
        negates = not _is_letter(last) and (_is_letter(following) or following == "(")
        return not (negates or following == "=" or last in "0123456789")
    if sign.isascii() and before.endswith(sign * 3):
        return True
    if sign != "-":
        return False
    before, after = before.rstrip("-"), after.lstrip("-")
    left, right = before.rstrip(spaces), after.lstrip(spaces)
    a, b, c, d = map(_is_letter, f"  {left}"[-2:] + f"{right}  "[:2])
    return (left == before) == (right == after) and b and c and (a or d)


_HALF_FLAG = re.compile("[\U0001f1e6-\U0001f1ff]")
_SELECTORS = "[\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"


def spelled_with_signs(text):
    text = re.sub(f"{_SELECTORS}|\u200d", "", text).replace("\xb4", "'")
    text = unicodedata.normalize("NFKC", re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]", r"^\g<0>", text)).lower()
    return re.sub("[\u2010-\u2015\u2212]", "-", text).translate(str.maketrans("⁄∕∗", "//*"))


def symbols(text, words=words):
    """The words and signs of a text."""
    text, found, done = spelled_with_signs(text), [], 0
    for match in re.finditer(rf"{_HALF_FLAG.pattern}{{2}}|[^\w\s]", text):
        sign, (start, end) = match[0], match.span()
        if _is_sign(sign[0]) and not _is_punctuation(text[:start], sign, text[end:]):
            found, done = [*found, *words(text[done:start]), sign], end
    return found + words(text[done:])


def tokens(text, tokenizer="words", ngram=1, stopwords=(), words=words):
    if tokenizer == "symbols":
        units = symbols(text, words)
    else:
        units = text.split() if tokenizer == "whitespace" else words(text)
        units = [re.sub(f"^{_SELECTORS}+", "", unit) for unit in units]
    units = [unit for unit in units if unit and unit not in stopwords]
    if tokenizer == "symbols" and not units and (parts := spelled_with_signs(text).split()):
        units = [" ".join(parts)]
    glue = " "
    if tokenizer == "chars":
        units, glue = list(" ".join(units)), ""
    count = max(len(units) - ngram + 1, 1) if units else 0
    return [glue.join(units[start : start + ngram]) for start in range(count)]


def meets(measure, threshold, overlap, a, b):
    threshold = Fraction(str(threshold))
    if measure == "cosine":
        return Fraction(overlap**2, a * b) >= threshold**2
    divisor = {
        "jaccard": a + b - overlap,
        "dice": Fraction(a + b, 2),
        "containment": min(a, b),
        "braun_blanquet": max(a, b),
        "overlap": 1,
    }
    return overlap >= threshold * divisor[measure]


def id_key(identifier):
    is_number = identifier.isascii() and identifier.isdigit()
    return not is_number, int(identifier) if is_number else 0, identifier


def pairs(left, right=None, measure="jaccard", threshold=0.8):
    """Sorted (left, right, overlap, left_size, right_size) for lists of (id, tokens)."""

    def distinct(rows):
        return sorted(((i, set(row)) for i, row in rows if row), key=lambda row: id_key(row[0]))

    if right is None:
        candidates = itertools.combinations(distinct(left), 2)
    else:
        candidates = itertools.product(distinct(left), distinct(right))
    return sorted(
        (i, j, len(a & b), len(a), len(b))
        for (i, a), (j, b) in candidates
        if meets(measure, threshold, len(a & b), len(a), len(b))
    )


def without_score(pair):
    return (*pair[:2], *pair[3:])


def random_sets(seed, count=80, vocabulary=30, longest=12, private=""):
    """Skewed sets with repeats, copies, near-copies and empty ones. `private` marks rare tokens."""
    rng = random.Random(seed)
    common = [f"t{number}" for number in range(vocabulary)]
    weights = [1 / (rank + 1) ** 0.7 for rank in range(vocabulary)]
    sets = []
    for number in range(count):
        if sets and rng.random() < 0.45:
            row = list(rng.choice(sets))
            del row[: rng.randint(0, 1 + len(row) // 5)]
            row += rng.choices(common, k=rng.randint(0, 1))
            rng.shuffle(row)
        else:
            row = rng.choices(common, weights, k=rng.randint(0, longest))
        if rng.random() < 0.15:
            row.append(f"{private}rare{number % 20}")
        sets.append(row)
    ids = [rng.choice([f"{n}", f"00{n}", f"d{n}"]) for n in rng.sample(range(count), count)]
    return list(zip(ids, sets, strict=True))


def blocks(rows, keys_of):
    found = {}
    for identifier, row in rows:
        for key in keys_of(row):
            found.setdefault(key, []).append(identifier)
    return {key: sorted(ids, key=id_key) for key, ids in found.items()}


def candidates(blocks, max_size=None):
    kept = [ids for ids in blocks.values() if len(ids) <= (max_size or len(ids))]
    return {pair for ids in kept for pair in itertools.combinations(ids, 2)}


def clusters(edges):
    """Each id's smallest fellow, by a plain union-find."""
    parents = {}

    def root(node):
        while parents.setdefault(node, node) != node:
            node = parents[node]
        return node

    for one, other, *_ in edges:
        low, high = sorted([root(one), root(other)], key=id_key)
        parents[high] = low
    return {node: root(node) for node in parents}


def jaccard(one, other):
    return len(set(one) & set(other)) / len(set(one) | set(other))
