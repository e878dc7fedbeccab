"""Lists of weighted tokens, in the form that the kernels take."""

from typing import NamedTuple

import numpy as np

from beam_ssj.native.arrays import Array


class Lists(NamedTuple):
    """List i has the tokens from offsets[i] to offsets[i + 1], each once and with a weight."""

    offsets: Array
    tokens: Array
    weights: Array

    @property
    def owners(self) -> Array:
        """The list that each token is in."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))
