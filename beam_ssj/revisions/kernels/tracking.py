"""The loops of `authorship/tracker.py`, which describes the method.

Paragraphs and sentences that are spelled alike share a key, but need not share tokens: a copy has
its own. Each such segment with its own tokens is a version. It lies in `Store.versions` as its key,
the next version of that key, and then its parts: the versions of its sentences, or its tokens.
"""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, phase, routine, step
from beam_ssj.revisions.kernels.common_runs import Matcher, match_words

_NONE = -1
_KEY, _NEXT, _PARTS = range(3)  # offsets within a version
# For each key: its first and last version, the next to try, and its first place in an old list.
_FIRST, _LAST, _UNTRIED, _OLD = range(4)
WORD, _STATUS = range(2)  # of a token
_ABSENT, _PRESENT = range(2)
_VERSIONS, _TOKENS = range(2)  # how much of each array is used
_PREVIOUS, _UNWIPED, _LAST_TOKENS = range(3)  # the lists of a `State`
_ROOM_A_TOKEN = 4  # as a sentence of its own, a token takes a key, a link and two parts


class History(NamedTuple):
    offsets: Array  # by text, into `blocks`
    blocks: Array  # their keys
    is_wiped: Array  # by text
    is_last: Array  # of its page


class Store(NamedTuple):
    """The spelling of every key, and the versions and tokens that have been made so far."""

    offsets: Array  # by key, into `parts`
    parts: Array  # a block's paragraphs and a paragraph's sentences as keys, a sentence's words
    by_key: Array
    versions: Array
    tokens: Array
    used: Array


class State(NamedTuple):
    previous: Array  # the versions of the previous text's paragraphs
    unwiped: Array  # and those of the last text before a wiping
    last_tokens: Array  # those of the last text of each page
    lengths: Array  # of these three lists
    changes: Array  # for each text, how many tokens it added and removed
    scratch: Array  # its rows serve one text at a time


def new_store(offsets: Array, parts: Array, longest: int) -> Store:
    """No text has as many as `longest` tokens and paragraphs together."""
    by_key = np.full((len(offsets), 4), _NONE, np.int32)
    versions = np.empty(2 * _ROOM_A_TOKEN * longest, np.int32)
    tokens = np.empty((2 * longest, 2), np.int32)
    return Store(offsets, parts, by_key, versions, tokens, np.zeros(2, np.int64))


def new_state(texts: int, longest: int, last_size: int) -> State:
    previous, unwiped, last = (np.empty(size, np.int32) for size in (longest, longest, last_size))
    changes, scratch = np.empty((texts, 2), np.int64), np.empty((6, 2 * longest), np.int32)
    return State(previous, unwiped, last, np.zeros(3, np.int64), changes, scratch)


@step
def _spelling(store: Store, key: int) -> range:
    """Gives the places of a key's parts in `parts`."""
    return range(store.offsets[key], store.offsets[key + 1])


@step
def _slots(store: Store, version: int) -> range:
    """Gives the places of a version's parts in `versions`."""
    key, first = store.versions[version + _KEY], version + _PARTS
    return range(first, first + store.offsets[key + 1] - store.offsets[key])


@step
def _copy(source: Array, target: Array) -> int:
    for at in range(len(source)):
        target[at] = source[at]
    return len(source)


@phase
def _list_keys(store: Store, blocks: Array, keys: Array) -> int:
    """Lists the keys of a text's paragraphs, and returns their number."""
    count = 0
    for block in blocks:
        for at in _spelling(store, block):
            keys[count] = store.parts[at]
            count += 1
    return count


@step
def _new_version(store: Store, key: int) -> int:
    version = store.used[_VERSIONS]
    store.used[_VERSIONS] += _PARTS + store.offsets[key + 1] - store.offsets[key]
    store.versions[version + _KEY], store.versions[version + _NEXT] = key, _NONE
    if store.by_key[key, _LAST] == _NONE:
        store.by_key[key, _FIRST] = version
    else:
        store.versions[store.by_key[key, _LAST] + _NEXT] = version
    store.by_key[key, _LAST] = version
    return version


@step
def _index_by_key(store: Store, old: Array, later: Array) -> None:
    """Lets `_pop_old` give the places of the old versions of each key, in order."""
    for place in range(len(old) - 1, -1, -1):
        key = store.versions[old[place] + _KEY]
        later[place], store.by_key[key, _OLD] = store.by_key[key, _OLD], place


@step
def _pop_old(by_key: Array, later: Array, key: int) -> int:
    place = by_key[key, _OLD]
    if place != _NONE:
        by_key[key, _OLD] = later[place]
    return place


@routine
def _set_status(store: Store, sentences: Array, status: int) -> None:
    for sentence in sentences:
        for slot in _slots(store, sentence):
            store.tokens[store.versions[slot], _STATUS] = status


@routine
def _take(store: Store, sentences: Array) -> bool:
    """Makes the sentences' tokens present, unless the text has one of them already."""
    for sentence in sentences:
        for slot in _slots(store, sentence):
            if store.tokens[store.versions[slot], _STATUS] == _PRESENT:
                return False
    _set_status(store, sentences, np.int64(_PRESENT))
    return True


@routine
def _revive(store: Store, key: int, is_paragraph: bool) -> int:
    """Takes the key's first version whose tokens are all absent, and returns it or -1.

    A version that failed fails for the rest of this text, so it is not tried again.
    """
    untried = store.by_key[key, _UNTRIED : _UNTRIED + 1]
    while untried[0] != _NONE:
        slots = _slots(store, untried[0])
        if _take(store, store.versions[slots.start : slots.stop] if is_paragraph else untried):
            break
        untried[0] = store.versions[untried[0] + _NEXT]
    return untried[0]


@step
def _list_sentences(store: Store, paragraph: int, sentences: Array, count: int) -> int:
    for slot in _slots(store, paragraph):
        sentences[count] = store.versions[slot]
        count += 1
    return count


@phase
def _keep_paragraphs(
    store: Store, keys: Array, old: Array, new: Array, later: Array, lost: Array, count: int
) -> int:
    """Keeps what the last text had too. Adds the rest's sentences to the `count` in `lost`."""
    _index_by_key(store, old, later)
    for at in range(len(keys)):
        place = _pop_old(store.by_key, later, keys[at])
        new[at] = _NONE if place == _NONE else old[place]
    for at in range(len(old)):
        key = store.versions[old[at] + _KEY]
        if store.by_key[key, _OLD] == at:
            _pop_old(store.by_key, later, key)
            count = _list_sentences(store, old[at], lost, count)
    return count


@phase
def _revive_paragraphs(store: Store, keys: Array, paragraphs: Array) -> None:
    """Gives each paragraph that was not kept an earlier version, or else a new and empty one."""
    by_key = store.by_key
    for key in keys:
        by_key[key, _UNTRIED] = by_key[key, _FIRST]
    for at in range(len(keys)):
        if paragraphs[at] == _NONE:
            paragraphs[at] = _revive(store, keys[at], np.bool_(True))
    for at in range(len(keys)):
        if paragraphs[at] == _NONE:
            paragraphs[at] = _new_version(store, keys[at])
            for part in _spelling(store, keys[at]):
                by_key[store.parts[part], _UNTRIED] = by_key[store.parts[part], _FIRST]


@phase
def _revive_sentences(store: Store, paragraph: int, old: Array, later: Array) -> None:
    """Fills a new paragraph with sentences that were just lost, or else with earlier ones."""
    slot = paragraph + _PARTS
    for part in _spelling(store, store.versions[paragraph + _KEY]):
        key = store.parts[part]
        place = _pop_old(store.by_key, later, key)
        while place != _NONE and not _take(store, old[place : place + 1]):
            place = _pop_old(store.by_key, later, key)
        store.versions[slot] = _revive(store, key, np.bool_(False)) if place < 0 else old[place]
        slot += 1


@phase
def _add_sentences(store: Store, paragraph: int, words: Array, slots: Array, count: int) -> int:
    """Makes the sentences that a new paragraph still lacks, and lists their words and slots."""
    slot = paragraph + _PARTS
    for part in _spelling(store, store.versions[paragraph + _KEY]):
        if store.versions[slot] == _NONE:
            sentence = store.versions[slot] = _new_version(store, store.parts[part])
            for offset, at in enumerate(_spelling(store, store.parts[part])):
                words[count], slots[count] = store.parts[at], sentence + _PARTS + offset
                count += 1
        slot += 1
    return count


@routine
def _list_free_tokens(store: Store, sentences: Array, tokens: Array, words: Array) -> int:
    """Lists the sentences' absent tokens and their words, each token once."""
    count = 0
    for sentence in sentences:
        for slot in _slots(store, sentence):
            token = store.versions[slot]
            if store.tokens[token, _STATUS] == _ABSENT:
                store.tokens[token, _STATUS] = _PRESENT  # until the list is whole
                tokens[count], words[count] = token, store.tokens[token, WORD]
                count += 1
    for at in range(count):
        store.tokens[tokens[at], _STATUS] = _ABSENT
    return count


@phase
def _fill_slots(store: Store, matcher: Matcher, free: Array, slots: Array, count: int) -> None:
    """Gives each word of the new sentences the token that it matched, or else a new one."""
    for at in range(count):
        if matcher.partners[at] == _NONE:
            token = store.used[_TOKENS]
            store.used[_TOKENS] += 1
        else:
            token = free[matcher.partners[at]]
        store.tokens[token, WORD], store.tokens[token, _STATUS] = matcher.new[at], _PRESENT
        store.versions[slots[at]] = token


@phase
def _list_wiped(store: Store, state: State, is_wiped: Array, text: int, lost: Array) -> int:
    """Whoever repairs a wiped page may edit it too, so what the page held counts as just lost."""
    was_wiped, count, lengths = text > 0 and is_wiped[text - 1], np.int64(0), state.lengths
    if is_wiped[text] and not was_wiped:
        lengths[_UNWIPED] = _copy(state.previous[: lengths[_PREVIOUS]], state.unwiped)
    elif was_wiped and not is_wiped[text]:
        for at in range(lengths[_UNWIPED]):
            count = _list_sentences(store, state.unwiped[at], lost, count)
    return count


@phase
def _end_page(store: Store, state: State, paragraphs: Array) -> None:
    """Lists the last text's tokens. The next page has keys of its own, and so inherits nothing."""
    for paragraph in paragraphs:
        for sentence_slot in _slots(store, paragraph):
            for slot in _slots(store, store.versions[sentence_slot]):
                state.last_tokens[state.lengths[_LAST_TOKENS]] = store.versions[slot]
                state.lengths[_LAST_TOKENS] += 1
    state.lengths[_PREVIOUS] = state.lengths[_UNWIPED] = 0


@kernel
def track(history: History, store: Store, state: State, matcher: Matcher, first: int) -> int:
    """Takes the texts from `first` on, while the store has room. Returns the first that is left."""
    scratch, longest = state.scratch, len(state.previous)
    later = scratch[0]  # for each place in an old list, the next with the same key
    lost = scratch[1]  # the sentences of the paragraphs that the text has lost
    free = scratch[2]  # their tokens that the text does not have yet
    slots = scratch[3]  # where in `versions` the tokens of the new sentences go
    for text in range(first, len(history.is_wiped)):
        first_new_version, first_new_token = store.used[_VERSIONS], store.used[_TOKENS]
        has_room = first_new_version + _ROOM_A_TOKEN * longest <= len(store.versions)
        if not has_room or first_new_token + longest > len(store.tokens):
            return text

        blocks = history.blocks[history.offsets[text] : history.offsets[text + 1]]
        count = _list_keys(store, blocks, scratch[4])
        keys, paragraphs = scratch[4, :count], scratch[5, :count]
        previous = state.previous[: state.lengths[_PREVIOUS]]
        wiped = _list_wiped(store, state, history.is_wiped, text, lost)
        old = lost[: _keep_paragraphs(store, keys, previous, paragraphs, later, lost, wiped)]
        just_lost = old[wiped:]
        _set_status(store, just_lost, np.int64(_ABSENT))
        _revive_paragraphs(store, keys, paragraphs)

        _index_by_key(store, old, later)
        for paragraph in paragraphs:
            if paragraph >= first_new_version:
                _revive_sentences(store, paragraph, old, later)
        for sentence in old:
            store.by_key[store.versions[sentence + _KEY], _OLD] = _NONE

        new_words = np.int64(0)
        for paragraph in paragraphs:
            if paragraph >= first_new_version:
                new_words = _add_sentences(store, paragraph, matcher.new, slots, new_words)
        match_words(matcher, _list_free_tokens(store, old, free, matcher.old), new_words)
        _fill_slots(store, matcher, free, slots, new_words)

        state.changes[text, 0] = store.used[_TOKENS] - first_new_token
        state.changes[text, 1] = _list_free_tokens(store, just_lost, free, matcher.old)
        state.lengths[_PREVIOUS] = _copy(paragraphs, state.previous)
        if history.is_last[text]:
            _end_page(store, state, paragraphs)
    return len(history.is_wiped)
