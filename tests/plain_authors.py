"""The method of docs/authors.md in the obvious Python, with difflib and sets."""

import functools
import re
from difflib import SequenceMatcher

import numpy as np

from beam_ssj.revisions.authorship.segments import paragraphs_of, sentences_of
from beam_ssj.revisions.authorship.tokens import SYMBOLS
from beam_ssj.text.alphabet import alphabet_for
from beam_ssj.text.character_classes import GRAPHEME, MARK, SELECTOR, WORD_OF_ITS_OWN

ROLES = {WORD_OF_ITS_OWN: "o", GRAPHEME: "g", MARK: "m", SELECTOR: "s"}


@functools.cache
def role_of(character):
    if character.isascii():
        return " " if character.isspace() else "x" if character.isalnum() else "o"
    kind = alphabet_for("words", np.array([ord(character)])).classes[ord(character)]
    return "o" if character in SYMBOLS else ROLES.get(kind, "x")


@functools.cache
def tokens_of(sentence):
    tokens = []
    for at, part in enumerate(re.split(r"(\[\[|\]\]|\{\{|\}\}|<!--|-->)", sentence)):
        found = re.finditer("o|g[ms]*|[xm][xms]*", "".join(map(role_of, part)))
        tokens += [part] if at % 2 else [part[slice(*each.span())] for each in found]
    return tokens


def tokens_in(sentences):
    return [token for _, tokens in sentences for token in tokens]


def sentences_in(paragraphs):
    return [sentence for _, sentences in paragraphs for sentence in sentences]


def track(texts, short_text=1000):
    """Returns each text's (added, removed, restored), and the last one's (word, first text).

    A paragraph is (text, sentences), a sentence (words, tokens), and a token a place in `written`.
    """
    written, changes, known_paragraphs, known_sentences = [], [], [], []
    last, wiped, unwiped_length = [], None, 0
    for number, text in enumerate(texts):
        cuts = [each for block in text.split("\n\n") for each in paragraphs_of(block + "\n")]
        lost, found, first_new = list(last), [], len(written)
        for cut in cuts:
            place = next((at for at, each in enumerate(lost) if each[0] == cut), None)
            found.append(None if place is None else lost.pop(place))
        present = set(tokens_in(sentences_in(filter(None, found))))

        def revived(spelling, candidates, tokens_of_parts, present=present):
            for each in candidates:
                if each[0] == spelling and present.isdisjoint(tokens_of_parts(each[1])):
                    present.update(tokens_of_parts(each[1]))
                    return each

        length = len(text.encode())
        if length < short_text < unwiped_length and length <= 0.6 * unwiped_length:
            wiped = last if wiped is None else wiped
        else:
            lost, wiped, unwiped_length = (wiped or []) + lost, None, length
        pairs = zip(cuts, found, strict=True)
        found = [each or revived(cut, known_paragraphs, tokens_in) for cut, each in pairs]
        old, new = sentences_in(lost), []
        for at, cut in enumerate(cuts):
            if not found[at]:
                found[at] = cut, []
                known_paragraphs.append(found[at])
                for words in map(tokens_of, sentences_of(cut)):
                    if not (sentence := revived(words, old + known_sentences, list)):
                        new.append(sentence := (words, []))
                    found[at][1].append(sentence)
        known_sentences += new
        free = [token for token in dict.fromkeys(tokens_in(old)) if token not in present]
        slots = [(word, tokens) for words, tokens in new for word in words]
        matcher = SequenceMatcher(None, [written[t][0] for t in free], [w for w, _ in slots])
        matched = {
            b + n: free[a + n] for a, b, size in matcher.get_matching_blocks() for n in range(size)
        }
        for at, (word, tokens) in enumerate(slots):
            tokens.append(matched.get(at, len(written)))
            written += [(word, number)] * (at not in matched)
        before, after = (set(tokens_in(sentences_in(each))) for each in (last, found))
        added, last = len(written) - first_new, found
        changes.append((added, len(before - after), len(after - before) - added))
    return changes, [written[token] for token in tokens_in(sentences_in(last))]
