"""The loops of `authorship/tracker.py`, which describes the method.

Paragraphs and sentences that are spelled alike share a key, but need not share tokens: a copy has
its own. Each such segment with its own tokens is a version. It lies in `State.versions` as its key,
the next version of that key, and then its parts: the versions of its sentences, or its tokens.
"""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.revisions.kernels.common_runs import Matcher, match_words

_NONE = -1
_KEY, _NEXT, _PARTS = range(3)  # offsets within a version
# For each key: its first and last version, the next to try, and its first place in an old list.
_FIRST, _LAST, _UNTRIED, _OLD = range(4)
WORD, _STATUS = range(2)  # of a token
_ABSENT, _PRESENT = range(2)
_VERSIONS, _TOKENS, _LAST_TOKENS = range(3)  # how much of each array is used
_CURRENT, _PREVIOUS, _UNWIPED = range(3)  # texts; the third is the last before a wiping
_ROOM_A_TOKEN = 4  # as a sentence of its own, a token takes a key, a link and two parts


class History(NamedTuple):
    text_offsets: Array  # by text, into `blocks`
    blocks: Array  # their keys
    offsets: Array  # by key, into `parts`
    parts: Array  # a block's paragraphs and a paragraph's sentences as keys, a sentence's words
    is_wiped: Array  # by text
    is_last: Array  # of its page


class State(NamedTuple):
    versions: Array
    tokens: Array
    used: Array
    by_key: Array
    lists: Array  # the versions of the paragraphs of three texts
    lengths: Array  # of those lists
    changes: Array  # for each text, how many tokens it added and removed
    last_tokens: Array  # those of the last text of each page
    # These serve one text at a time.
    later: Array  # for each place in an old list, the next with the same key
    old_sentences: Array  # of the paragraphs that the text has lost
    free_tokens: Array  # those of the old sentences that the text does not have yet
    keys: Array  # of its paragraphs
    new_slots: Array  # where in `versions` the tokens of the new sentences go


def new_state(history: History, longest: int, last_tokens: int) -> State:
    """No text has as many as `longest` tokens and paragraphs together."""
    return State(
        np.empty(2 * _ROOM_A_TOKEN * longest, np.int32),
        np.empty((2 * longest, 2), np.int32),
        np.zeros(3, np.int64),
        np.full((len(history.offsets), 4), _NONE, np.int32),
        np.empty((3, longest), np.int32),
        np.zeros(3, np.int64),
        np.empty((len(history.is_wiped), 2), np.int64),
        np.empty(last_tokens, np.int32),
        *np.empty((3, 2 * longest), np.int32),
        *np.empty((2, longest), np.int32),
    )


@step
def _of_key(history: History, key: int) -> slice:
    """Returns where a key's parts are. Without reference counts, a step cannot return arrays."""
    return slice(history.offsets[key], history.offsets[key + 1])


@step
def _of_version(history: History, state: State, version: int) -> slice:
    """Returns where a version's parts are."""
    spelled = _of_key(history, state.versions[version + _KEY])
    return slice(version + _PARTS, version + _PARTS + spelled.stop - spelled.start)


@step
def _copy_list(state: State, source: int, target: int) -> None:
    state.lengths[target] = state.lengths[source]
    for at in range(state.lengths[source]):
        state.lists[target, at] = state.lists[source, at]


@step
def _list_keys(history: History, state: State, text: int) -> int:
    """Lists the keys of a text's paragraphs, and returns their number."""
    count = 0
    for block in history.blocks[history.text_offsets[text] : history.text_offsets[text + 1]]:
        for key in history.parts[_of_key(history, block)]:
            state.keys[count] = key
            count += 1
    return count


@step
def _new_version(history: History, state: State, key: int) -> int:
    version = state.used[_VERSIONS]
    state.used[_VERSIONS] += _PARTS + len(history.parts[_of_key(history, key)])
    state.versions[version + _KEY], state.versions[version + _NEXT] = key, _NONE
    if state.by_key[key, _LAST] == _NONE:
        state.by_key[key, _FIRST] = version
    else:
        state.versions[state.by_key[key, _LAST] + _NEXT] = version
    state.by_key[key, _LAST] = version
    return version


@step
def _index_by_key(state: State, old: Array) -> None:
    """Lets `_pop_old` give the places of the old versions of each key, in order."""
    for place in range(len(old) - 1, -1, -1):
        key = state.versions[old[place] + _KEY]
        state.later[place], state.by_key[key, _OLD] = state.by_key[key, _OLD], place


@step
def _pop_old(state: State, key: int) -> int:
    place = state.by_key[key, _OLD]
    if place != _NONE:
        state.by_key[key, _OLD] = state.later[place]
    return place


@kernel
def _set_status(history: History, state: State, sentences: Array, status: int) -> None:
    for sentence in sentences:
        for token in state.versions[_of_version(history, state, sentence)]:
            state.tokens[token, _STATUS] = status


@kernel
def _take(history: History, state: State, sentences: Array) -> bool:
    """Makes the sentences' tokens present, unless the text has one of them already."""
    for sentence in sentences:
        for token in state.versions[_of_version(history, state, sentence)]:
            if state.tokens[token, _STATUS] == _PRESENT:
                return False
    _set_status(history, state, sentences, np.int64(_PRESENT))
    return True


@step
def _revive(history: History, state: State, key: int, is_paragraph: bool) -> int:
    """Takes the key's first version whose tokens are all absent, and returns it or -1.

    A version that failed fails for the rest of this text, so it is not tried again.
    """
    untried = state.by_key[key, _UNTRIED : _UNTRIED + 1]
    while untried[0] != _NONE:
        parts = state.versions[_of_version(history, state, untried[0])]
        if _take(history, state, parts if is_paragraph else untried):
            break
        untried[0] = state.versions[untried[0] + _NEXT]
    return untried[0]


@step
def _list_sentences(history: History, state: State, paragraph: int, count: int) -> int:
    for sentence in state.versions[_of_version(history, state, paragraph)]:
        state.old_sentences[count] = sentence
        count += 1
    return count


@kernel
def _keep_paragraphs(history: History, state: State, keys: Array, count: int) -> int:
    """Keeps what the last text had too. Lists the rest's sentences, and returns the new count."""
    old, new = state.lists[_PREVIOUS][: state.lengths[_PREVIOUS]], state.lists[_CURRENT]
    _index_by_key(state, old)
    for at in range(len(keys)):
        place = _pop_old(state, keys[at])
        new[at] = _NONE if place == _NONE else old[place]
    for place in range(len(old)):
        key = state.versions[old[place] + _KEY]
        if state.by_key[key, _OLD] == place:
            _pop_old(state, key)
            count = _list_sentences(history, state, old[place], count)
    return count


@kernel
def _revive_paragraphs(history: History, state: State, keys: Array, paragraphs: Array) -> None:
    """Gives each paragraph that was not kept an earlier version, or else a new and empty one."""
    for key in keys:
        state.by_key[key, _UNTRIED] = state.by_key[key, _FIRST]
    for at in range(len(keys)):
        if paragraphs[at] == _NONE:
            paragraphs[at] = _revive(history, state, keys[at], True)
    for at in range(len(keys)):
        if paragraphs[at] == _NONE:
            paragraphs[at] = _new_version(history, state, keys[at])
            for key in history.parts[_of_key(history, keys[at])]:
                state.by_key[key, _UNTRIED] = state.by_key[key, _FIRST]


@kernel
def _revive_sentences(history: History, state: State, paragraph: int, old: Array) -> None:
    """Fills a new paragraph with sentences that were just lost, or else with earlier ones."""
    keys = history.parts[_of_key(history, state.versions[paragraph + _KEY])]
    sentences = state.versions[_of_version(history, state, paragraph)]
    for at in range(len(keys)):
        place = _pop_old(state, keys[at])
        while place != _NONE and not _take(history, state, old[place : place + 1]):
            place = _pop_old(state, keys[at])
        sentences[at] = _revive(history, state, keys[at], False) if place == _NONE else old[place]


@kernel
def _add_sentences(history: History, state: State, paragraph: int, words: Array, count: int) -> int:
    """Makes the sentences that a new paragraph still lacks, and adds their words to a list."""
    keys = history.parts[_of_key(history, state.versions[paragraph + _KEY])]
    sentences = state.versions[_of_version(history, state, paragraph)]
    for at in range(len(keys)):
        if sentences[at] == _NONE:
            sentences[at] = _new_version(history, state, keys[at])
            for offset, word in enumerate(history.parts[_of_key(history, keys[at])]):
                words[count], state.new_slots[count] = word, sentences[at] + _PARTS + offset
                count += 1
    return count


@kernel
def _list_free_tokens(history: History, state: State, sentences: Array, words: Array) -> int:
    """Lists the sentences' absent tokens and their words, each token once."""
    count = 0
    for sentence in sentences:
        for token in state.versions[_of_version(history, state, sentence)]:
            if state.tokens[token, _STATUS] == _ABSENT:
                state.tokens[token, _STATUS] = _PRESENT  # until the list is whole
                state.free_tokens[count], words[count] = token, state.tokens[token, WORD]
                count += 1
    for token in state.free_tokens[:count]:
        state.tokens[token, _STATUS] = _ABSENT
    return count


@step
def _fill_slots(state: State, matcher: Matcher, count: int) -> None:
    """Gives each word of the new sentences the token that it matched, or else a new one."""
    for at in range(count):
        if matcher.partners[at] == _NONE:
            token = state.used[_TOKENS]
            state.used[_TOKENS] += 1
        else:
            token = state.free_tokens[matcher.partners[at]]
        state.tokens[token, WORD], state.tokens[token, _STATUS] = matcher.new[at], _PRESENT
        state.versions[state.new_slots[at]] = token


@step
def _list_wiped_sentences(history: History, state: State, text: int) -> int:
    """Whoever repairs a wiped page may edit it too, so what the page held counts as just lost."""
    was_wiped, count = text > 0 and history.is_wiped[text - 1], np.int64(0)
    if history.is_wiped[text] and not was_wiped:
        _copy_list(state, _PREVIOUS, _UNWIPED)
    elif was_wiped and not history.is_wiped[text]:
        for paragraph in state.lists[_UNWIPED][: state.lengths[_UNWIPED]]:
            count = _list_sentences(history, state, paragraph, count)
    return count


@step
def _advance(history: History, state: State, matcher: Matcher, text: int) -> None:
    first_new_version, first_new_token = state.used[_VERSIONS], state.used[_TOKENS]
    _copy_list(state, _CURRENT, _PREVIOUS)
    count = state.lengths[_CURRENT] = _list_keys(history, state, text)
    keys, paragraphs = state.keys[:count], state.lists[_CURRENT][:count]
    wiped = _list_wiped_sentences(history, state, text)
    old = state.old_sentences[: _keep_paragraphs(history, state, keys, wiped)]
    _set_status(history, state, old[wiped:], np.int64(_ABSENT))
    _revive_paragraphs(history, state, keys, paragraphs)

    _index_by_key(state, old)
    for paragraph in paragraphs:
        if paragraph >= first_new_version:
            _revive_sentences(history, state, paragraph, old)
    for sentence in old:
        state.by_key[state.versions[sentence + _KEY], _OLD] = _NONE

    new_words = np.int64(0)
    for paragraph in paragraphs:
        if paragraph >= first_new_version:
            new_words = _add_sentences(history, state, paragraph, matcher.new, new_words)
    match_words(matcher, _list_free_tokens(history, state, old, matcher.old), new_words)
    _fill_slots(state, matcher, new_words)
    state.changes[text, 0] = state.used[_TOKENS] - first_new_token
    state.changes[text, 1] = _list_free_tokens(history, state, old[wiped:], matcher.old)


@step
def _end_page(history: History, state: State) -> None:
    """Lists the last text's tokens. The next page has keys of its own, and so inherits nothing."""
    for paragraph in state.lists[_CURRENT][: state.lengths[_CURRENT]]:
        for sentence in state.versions[_of_version(history, state, paragraph)]:
            for token in state.versions[_of_version(history, state, sentence)]:
                state.last_tokens[state.used[_LAST_TOKENS]] = token
                state.used[_LAST_TOKENS] += 1
    state.lengths[_CURRENT] = state.lengths[_UNWIPED] = 0


@kernel
def track(history: History, state: State, matcher: Matcher, first: int) -> int:
    """Takes the texts from `first` on, while the state has room. Returns the first that is left."""
    longest = len(state.new_slots)
    for text in range(first, len(history.is_wiped)):
        has_room = state.used[_VERSIONS] + _ROOM_A_TOKEN * longest <= len(state.versions)
        if not has_room or state.used[_TOKENS] + longest > len(state.tokens):
            return text
        _advance(history, state, matcher, text)
        if history.is_last[text]:
            _end_page(history, state)
    return len(history.is_wiped)
