"""The definition of a duplicate, as docs/dedup.md gives it, in the obvious Python."""

import itertools
import random
from collections import Counter
from fractions import Fraction

import reference


class Oracle:
    """Takes all the sets in which boilerplate is looked for, as a list."""

    def __init__(self, sets, measure="jaccard", threshold=0.8, least_clusters=None):
        self.measure, self.threshold = measure, threshold
        self.boilerplate = set()
        if least_clusters:
            named = {str(number): tokens for number, tokens in enumerate(sets)}
            roots, by_cluster = self.components(named), {}
            for key, tokens in named.items():
                by_cluster.setdefault(roots.get(key, key), set()).update(tokens)
            counts = Counter(itertools.chain(*by_cluster.values()))
            self.boilerplate = {token for token, n in counts.items() if n >= least_clusters}

    def alike(self, one, other):
        sizes = len(one & other), len(one), len(other)
        return bool(one and other) and reference.meets(self.measure, self.threshold, *sizes)

    def are_duplicates(self, one, other):
        own, other_own = one - self.boilerplate, other - self.boilerplate
        has_content = self.alike(own, own) or self.alike(other_own, other_own)
        return self.alike(one, other) and (not has_content or self.alike(own, other_own))

    def score(self, one, other):
        """Grows with the similarity."""
        overlap, a, b = len(one & other), len(one), len(other)
        return {
            "jaccard": Fraction(overlap, a + b - overlap),
            "cosine": Fraction(overlap**2, a * b),
            "dice": Fraction(2 * overlap, a + b),
            "containment": Fraction(overlap, min(a, b)),
            "braun_blanquet": Fraction(overlap, max(a, b)),
            "overlap": overlap,
        }[self.measure]

    def best(self, tokens, candidates):
        """The id of the best duplicate, the first of equal ones, or None."""
        found = [key for key, other in candidates.items() if self.are_duplicates(tokens, other)]
        return max(found, key=lambda key: self.score(tokens, candidates[key]), default=None)

    def components(self, sets):
        pairs = itertools.combinations(sets, 2)
        return reference.clusters(p for p in pairs if self.are_duplicates(sets[p[0]], sets[p[1]]))

    def removed(self, sets, chains=False):
        """From sets in the order of `keep` to the id that stays for each one that goes."""
        kept, removed = {}, {}
        if chains:
            roots = self.components(sets)
            firsts = {roots[key]: key for key in reversed(sets) if key in roots}
            return {key: firsts[root] for key, root in roots.items() if firsts[root] != key}
        for key, tokens in sets.items():
            if (best := self.best(tokens, kept)) is None:
                kept[key] = tokens
            else:
                removed[key] = best
        return removed

    def removed_against(self, sets, others):
        ordered = {key: others[key] for key in sorted(others, key=reference.id_key)}
        found = {key: self.best(tokens, ordered) for key, tokens in sets.items()}
        return {key: best for key, best in found.items() if best is not None}


def licensed_texts(seed, count=90, prefix=""):
    """(id, text) rows under a few headers: strangers, copies, near-copies, chains and empties."""
    rng, shared = random.Random(seed), random.Random(0)
    vocabulary = [f"w{number}" for number in range(300)]
    headers = [shared.choices(vocabulary, k=size) for size in (0, 12, 60, 90)]
    bodies = [shared.choices(vocabulary, k=40) for _ in range(4)]
    rows = []
    for number in rng.sample(range(count), count):
        if rng.random() < 0.4:
            body = list(rng.choice(bodies[-12:] + bodies[:4]))
            del body[: rng.choice([0, 0, 1, 3])]
            body += rng.choices(vocabulary, k=rng.choice([0, 0, 1, 3]))
        else:
            body = rng.choices(vocabulary, k=rng.choice([0, 1, 2, 5, 9, 40, 40, 50, 70]))
        bodies.append(body)
        header = rng.choice([rng.choice(headers), *[headers[2]] * 3])
        rows.append((f"{prefix}{number}", " ".join(header + body)))
    return rows


def shingled(rows, ngram=5):
    return {key: set(reference.tokens(text, "symbols", ngram)) for key, text in rows}
