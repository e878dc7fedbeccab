"""The documents of some whole components, as the columns by which their survivors are chosen."""

from typing import NamedTuple

from beam_ssj.native.arrays import Array


class Members(NamedTuple):
    roots: Array  # the same within a component
    sets: Array  # the same for documents with the same tokens
    ranks: Array  # from 0 for the document that `keep` prefers
    must_stay: Array  # true in a reference, and for a document that an index has already
    may_remove: Array  # whether it removes its duplicates, if it stays itself
    takes_first: Array  # whether any duplicate will do as its survivor, and not only the best

    def take(self, rows: Array) -> "Members":
        return Members(*(column[rows] for column in self))
