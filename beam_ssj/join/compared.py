"""Comparing given pairs of texts, with no search."""

import numpy as np
import pyarrow as pa

from beam_ssj.join.hash_lists import HashLists
from beam_ssj.native.arrays import Array
from beam_ssj.text.tokenizer import Tokenizer


def compare(tokenizer: Tokenizer, left: pa.Array, right: pa.Array) -> tuple[Array, Array, Array]:
    """Row by row: the overlap of the two texts' sets, and the size of each."""
    texts = pa.concat_arrays([left, right]).dictionary_encode()  # many may share one partner
    numbers = pa.array(np.arange(len(texts.dictionary)))
    batches = list(tokenizer.tokenize(numbers, texts.dictionary))
    sets = HashLists.concatenate([HashLists(each.offsets, each.hashes()) for each in batches])
    rows = np.argsort(np.concatenate([each.ids for each in batches]))[np.asarray(texts.indices)]
    in_turn = sets.distinct().take(rows.reshape(2, -1).T.ravel())
    unions = HashLists(in_turn.offsets[::2].copy(), in_turn.hashes).distinct().sizes
    left_size, right_size = in_turn.sizes.reshape(-1, 2).T
    return left_size + right_size - unions, left_size, right_size
