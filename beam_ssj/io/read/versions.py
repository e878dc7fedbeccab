"""Finds the outdated versions of documents that the input holds several times."""

import numpy as np

from beam_ssj.io.formats.base import VERSION
from beam_ssj.native.arrays import Array


def superseded(listed: list[Array]) -> list[Array]:
    """Gives the positions, in each split, of the versions that are not the latest.

    Of equally late ones, the last in the input counts.
    """
    versions = np.concatenate([np.empty(0, VERSION), *listed])
    order = np.lexsort((versions["rank"], versions["key"]))
    keys, is_old = versions["key"][order], np.zeros(len(versions), bool)
    is_old[order[:-1]] = keys[:-1] == keys[1:]
    flags = np.split(is_old, np.cumsum([len(each) for each in listed])[:-1])
    return [each["position"][old] for each, old in zip(listed, flags, strict=True)]
