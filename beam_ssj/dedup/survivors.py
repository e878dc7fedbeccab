"""Choosing the documents that stay, within whole components of a join."""

from typing import NamedTuple

import numpy as np

from beam_ssj.dedup.matched_sets import MatchedSets
from beam_ssj.dedup.members import Members
from beam_ssj.dedup.rule import Rule
from beam_ssj.dedup.sweep import Sweep
from beam_ssj.join.selection import leaders
from beam_ssj.native.arrays import Array


class Survivors(NamedTuple):
    """The outcome for each document."""

    rows: Array  # of the document that stays in its place, which is its own if it stays
    similarities: Array  # to that one
    are_saved: Array  # whether it stays only because boilerplate does not count


def first_members(members: Members, roots: Array) -> Array:
    """Gives the survivors if each component keeps one document, besides any that must stay."""
    firsts = leaders(roots, ~members.must_stay, members.ranks)
    stays = members.must_stay | ~members.may_remove[firsts]
    return np.where(stays, np.arange(len(roots)), firsts)


def choose_survivors(members: Members, sets: MatchedSets, rule: Rule, chains: bool) -> Survivors:
    """Compares each document with its component's first, and sweeps only where that fails."""
    rows, everyone = first_members(members, members.roots), np.arange(len(members.roots))
    similarities, are_duplicates = sets.compare(members.sets, members.sets[rows], rule)
    are_saved = np.zeros(len(rows), bool)
    if len(undecided := _undecided(members, are_duplicates)):
        own = members.take(undecided)
        rows[undecided] = undecided[_swept(own, sets, rule, chains)]
        pairs = own.sets, members.sets[rows[undecided]]
        similarities[undecided] = sets.compare(*pairs, Rule(rule.similarity))[0]
        if len(rule.boilerplate):
            plain = _swept(own, sets, Rule(rule.similarity), chains)
            are_saved[undecided] = (rows == everyone)[undecided] & (undecided[plain] != undecided)
    return Survivors(rows, similarities, are_saved)


def _undecided(members: Members, are_like_first: Array) -> Array:
    """Gives the rows of the components in which the first is not every document's survivor."""
    firsts = leaders(members.roots, ~members.must_stay, members.ranks)
    may_be_better = (
        members.must_stay & ~members.takes_first & (members.sets != members.sets[firsts])
    )
    is_undecided = np.zeros(len(firsts), bool)
    is_undecided[firsts[~are_like_first | may_be_better]] = True
    return np.flatnonzero(is_undecided[firsts])


def _swept(members: Members, sets: MatchedSets, rule: Rule, chains: bool) -> Array:
    if not chains:
        return Sweep(members, sets, rule, chains=False).survivors()
    rows = first_members(members, Sweep(members, sets, rule, chains=True).components())
    if not members.must_stay.any():
        return rows
    # A duplicate of indexed documents goes for the best of them, and not through a chain.
    best = _swept(members._replace(may_remove=members.must_stay), sets, rule, chains=False)
    return np.where(best == np.arange(len(rows)), rows, best)
