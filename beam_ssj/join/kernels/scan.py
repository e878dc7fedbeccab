"""Kernels that build posting lists and compare the sets within them.

The filters are those of PPJoin (Xiao et al., 2008) and the bitmap filter (Sandes et al., 2020).
A list is (token, side, indexed) and holds its sets by size. Every posting probes the indexed
list of its token for sets that come before it.
"""

import math
from typing import Any

from numpy import int64, uint32, uint64

from beam_ssj.join.kernels.forest import connect, root_of
from beam_ssj.join.measures import OverlapBound
from beam_ssj.join.task_arrays import Keys, Members, Postings, Scratch
from beam_ssj.native.arrays import Array
from beam_ssj.native.compiler import kernel, step
from beam_ssj.native.instructions import popcount, prefetch

_SLACK_SCALE = 16  # Slack counts sixteenths of a bit, so that the scan needs no floats.
_STRIDE = 128  # This many postings are tested together before any is looked at alone.
# A pair is normally tested only in the list of its first common token. Near-copies share many
# lists, so a search for a spanning forest would visit them in each before it connects them. In a
# long list it therefore tests pairs early, until this many have failed.
_OUT_OF_TURN = 2
_AHEAD, _CODES_A_LINE = 12, 16


@step
def list_of(members: Members, member: int, position: int) -> Any:
    """Gives the posting list of a member's token, or a negative number if this task has none."""
    token = members.list_numbers[members.codes[uint64(members.code_starts[member] + position)]]
    return 4 * token + 2 * members.sides[member] + (position < members.index_prefixes[member])


@step
def _fetch_ahead(members: Members, member: int, stop: int) -> None:
    """Prefetches a later member's codes. Members are sorted by size, so codes are scattered."""
    start = int64(members.code_starts[min(member + _AHEAD, stop - 1)])
    prefetch(members.codes, start)
    prefetch(members.codes, start + _CODES_A_LINE)


@kernel
def count_postings(members: Members, first: int, stop: int, lengths: Array, weights: Array) -> None:
    for member in range(first, stop):
        _fetch_ahead(members, member, stop)
        for position in range(members.probe_prefixes[member]):
            target = list_of(members, member, position)
            if target >= 0:
                lengths[target] += 1
                weights[target] += members.weights[member]


@step
def flip_bits(token_hash: Any, wide: Array) -> Any:
    """Flips a token's bit in the wide bitmap, if any, and returns its bit in the narrow one."""
    if len(wide):
        word = token_hash >> uint64(12) & uint64(len(wide) - 1)
        wide[word] ^= uint64(1) << (token_hash >> uint64(6) & uint64(63))
    return uint64(1) << (token_hash & uint64(63))


@kernel
def fill_postings(
    members: Members, first: int, stop: int, bound: OverlapBound, cursors: Array, out: Postings
) -> None:
    """Writes the postings and the wide bitmaps. A posting's bitmap covers its token and the later
    ones.
    """
    for member in range(first, stop):
        _fetch_ahead(members, member, stop)
        start, size = members.code_starts[member], members.sizes[member]
        wide = members.wide[members.wide_starts[member] : members.wide_starts[member + 1]]
        prefix = members.probe_prefixes[member]
        bitmap = uint64(0)
        for position in range(size - 1, -1, -1):
            bitmap ^= flip_bits(members.hashes[members.codes[uint64(start + position)]], wide)
            if position >= prefix:
                continue
            target = list_of(members, member, position)
            if target >= 0:
                at = cursors[target]
                cursors[target] += 1
                remaining = size - position
                out.members[at], out.sizes[at], out.remaining[at] = member, size, remaining
                out.bitmaps[at] = bitmap
                out.slack[at] = _slack(remaining, bound.per_small * size)


@step
def _slack(remaining: int, share_of_overlap: float) -> Any:
    """Gives one set's share of the tokens in which a matching pair may differ, rounded up."""
    return int64(math.ceil(_SLACK_SCALE * (remaining - 2 * share_of_overlap)))


@step
def _any_near(postings: Postings, start: int, stop: int, bitmap: Any, slack: int) -> bool:
    """Says whether any posting in the range passes the bitmap filter. It has no branch, so it
    vectorises.

    Each bit in which two XOR bitmaps differ is a token that only one of the sets has.
    """
    bitmaps, slacks = postings.bitmaps[start:stop], postings.slack[start:stop]
    signs = 0
    for at in range(len(bitmaps)):
        signs |= _SLACK_SCALE * popcount(bitmaps[at] ^ bitmap) - slacks[at] - slack - 1
    return signs < 0


@step
def required_overlap(bound: OverlapBound, small: int, large: int) -> Any:
    return int64(math.ceil(bound.per_small * small + bound.per_large * large + bound.constant))


@step
def partner_list(list_starts: Array, own_list: int, crossing: bool) -> tuple[int, int]:
    partners = (own_list ^ 2 if crossing else own_list) | 1
    return list_starts[partners], list_starts[partners + 1]


@step
def partners_end(postings: Postings, start: Any, stop: Any, probe: int, largest: float) -> int:
    """Finds the end of the postings whose sets precede the probe's and are at most `largest`."""
    member = postings.members[probe]
    while start < stop:
        middle = uint64(start + stop) >> uint64(1)
        fits = (postings.members[middle] < member) & (postings.sizes[middle] <= largest)
        start, stop = (int64(middle) + 1, stop) if fits else (start, int64(middle))
    return start


@step
def wide_distance(members: Members, small: int, large: int) -> Any:
    """Gives a lower bound on the tokens in which two long sets differ, from their wide bitmaps.

    The wider bitmap is folded by XOR to the narrower one's width, which keeps the bound valid.
    """
    narrow = members.wide[members.wide_starts[small] : members.wide_starts[small + 1]]
    wide = members.wide[members.wide_starts[large] : members.wide_starts[large + 1]]
    distance = 0
    for index in range(len(narrow)):
        word, folded = narrow[index], index
        while folded < len(wide):
            word ^= wide[folded]
            folded += len(narrow)
        distance += popcount(word)
    return distance


@step
def mark(members: Members, member: int, count: int, marks: Array, value: int) -> None:
    start = members.code_starts[member]
    for code in members.codes[start : start + count]:
        marks[code] = value


@step
def count_marked(codes: Array, start: int, stop: int, marks: Array) -> int:
    count = 0
    for code in codes[start:stop]:
        count += marks[code]
    return count


@step
def record(scratch: Scratch, at: int, small: int, large: int, overlap: int) -> None:
    scratch.found[at, 0], scratch.found[at, 1], scratch.found[at, 2] = small, large, overlap
    if len(scratch.parents):
        connect(scratch.parents, small, large)


@step
def _is_at_least(top: Any, bottom: Any, least_top: Any, least_bottom: Any) -> bool:
    """Compares two fractions by their continued fractions, so that no product overflows."""
    while True:
        whole, least_whole = top // bottom, least_top // least_bottom
        if whole != least_whole:
            return bool(whole > least_whole)
        top, least_top = top - whole * bottom, least_top - least_whole * least_bottom
        if top == 0 or least_top == 0:
            return bool(least_top == 0)
        top, bottom, least_top, least_bottom = least_bottom, least_top, bottom, top


@step
def fraction_of(bound: OverlapBound, overlap: Any, small: Any, large: Any) -> tuple[Any, Any]:
    """Gives the similarity as a fraction, or a cosine's square. The order is that of MEASURES."""
    overlap, small, large = int64(overlap), int64(small), int64(large)
    tops = (overlap, overlap * overlap, 2 * overlap, overlap, overlap, overlap)
    bottoms = (small + large - overlap, small * large, small + large, small, large, int64(1))
    return tops[bound.measure], bottoms[bound.measure]


@step
def is_match(bound: OverlapBound, overlap: Any, small: Any, large: Any) -> bool:
    top, bottom = fraction_of(bound, overlap, small, large)
    return bool(_is_at_least(top, bottom, bound.numerator, bound.denominator))


@step
def past_connected(postings: Postings, scratch: Scratch, at: Any, end: int, member: int) -> Any:
    """Skips the postings, from `at` on, whose sets are known to be connected with the member."""
    parents, first = scratch.parents, at
    if len(parents) == 0:
        return at
    root = root_of(parents, uint32(member))
    while at < end and root_of(parents, uint32(postings.members[at])) == root:
        at = max(at + 1, scratch.run_ends[at])
    while first < at:
        following = max(first + 1, scratch.run_ends[first])
        scratch.run_ends[first], first = at, following
    return at


@step
def _meet_here(keys: Keys, small: int, large: int, any_key: bool) -> bool:
    if len(keys.offsets) == 0:
        return True
    ours, theirs = keys.offsets[small], keys.offsets[large]
    while ours < keys.offsets[small + 1] and theirs < keys.offsets[large + 1]:
        if keys.values[ours] == keys.values[theirs]:
            return any_key or keys.is_own[ours]
        is_behind = keys.values[ours] < keys.values[theirs]
        ours, theirs = ours + is_behind, theirs + (not is_behind)
    return False


@step
def _may_match(
    members: Members, postings: Postings, other: Any, probe: int, bound: OverlapBound, in_turn: bool
) -> bool:
    """Applies the filters that need no look at all the tokens.

    `in_turn` means that a pair is to be tested only in the list of its first common token.
    """
    small, small_size = postings.members[other], postings.sizes[other]
    large, size = postings.members[probe], postings.sizes[probe]
    small_remaining, remaining = postings.remaining[other], postings.remaining[probe]
    required = required_overlap(bound, small_size, size)
    if required > min(remaining, small_remaining):
        return False
    distance = popcount(postings.bitmaps[other] ^ postings.bitmaps[probe])
    if distance > remaining + small_remaining - 2 * required:
        return False
    if in_turn and small_remaining < small_size and remaining < size:
        small_at = members.code_starts[small] + small_size - small_remaining
        large_at = members.code_starts[large] + size - remaining
        if members.codes[small_at - 1] == members.codes[large_at - 1]:
            return False  # They met in an earlier list, as near-copies usually have.
    return bool(wide_distance(members, small, large) <= size + small_size - 2 * required)


@kernel
def scan_postings(
    members: Members,
    postings: Postings,
    list_starts: Array,
    first_list: int,
    first_probe: int,
    stop_probe: int,
    bound: OverlapBound,
    crossing: bool,
    exhaustive: bool,
    keys: Keys,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """Runs a range of probes. Returns the rows found, the comparisons and the postings scanned.

    A pair is tested only in the list of its first common token. Before that token the sets share
    nothing, so the whole overlap must lie in what remains of both.
    """
    found = comparisons = scanned = 0
    own_list, start, stop, is_forest = first_list - 1, 0, 0, len(scratch.parents) > 0
    for probe in range(first_probe, stop_probe):
        while probe >= list_starts[own_list + 1]:
            own_list += 1
            start, stop = partner_list(list_starts, own_list, crossing)
        large, size = postings.members[probe], postings.sizes[probe]
        remaining, bitmap = postings.remaining[probe], postings.bitmaps[probe]
        own_share = bound.per_large * size + bound.constant
        largest = math.inf
        if not exhaustive:
            while start < stop and postings.sizes[start] < bound.size_ratio * size:
                start += 1
            if bound.per_small > 0:
                largest = (remaining - own_share) / bound.per_small
        end = partners_end(postings, start, stop, probe, largest)
        scanned += end - start
        slack = _slack(remaining, own_share)
        spare = _OUT_OF_TURN if is_forest and end - start > _STRIDE else 0
        is_marked, at, stride_end = False, start, start
        while at < end:
            if at >= stride_end:
                stride_end = min(at + _STRIDE, end)
                if not _any_near(postings, at, stride_end, bitmap, slack):
                    at = stride_end
                    continue
            other, at = uint64(at), at + 1
            distance = popcount(postings.bitmaps[other] ^ bitmap)
            if _SLACK_SCALE * distance > postings.slack[other] + slack:
                continue
            unconnected = past_connected(postings, scratch, at - 1, end, large)
            if unconnected >= at:
                scanned -= min(unconnected, end) - at
                at = unconnected
                continue
            small, small_size = postings.members[other], postings.sizes[other]
            if not _may_match(members, postings, other, probe, bound, spare == 0):
                continue
            if not _meet_here(keys, small, large, is_forest):
                continue
            if not is_marked:
                mark(members, large, size, scratch.marks, 1)
                is_marked = True
            small_start = members.code_starts[small]
            small_at = small_start + small_size - postings.remaining[other]
            overlap = count_marked(members.codes, small_start, small_at, scratch.marks)
            if overlap and not spare:
                continue
            comparisons += members.weights[small] * members.weights[large]
            overlap += count_marked(
                members.codes, small_at, small_start + small_size, scratch.marks
            )
            if overlap >= required_overlap(bound, small_size, size) and is_match(
                bound, overlap, small_size, size
            ):
                record(scratch, found, small, large, overlap)
                found += 1
            else:
                spare = max(spare - 1, 0)
        if is_marked:
            mark(members, large, size, scratch.marks, 0)
    return found, scanned if exhaustive else comparisons, scanned
