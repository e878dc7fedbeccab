"""The options of the jobs that use MinHash."""

from typing import Any

from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.cli.values import fraction, positive, whole
from beam_ssj.lsh.banding import DEFAULT_RECALL, Banding
from beam_ssj.lsh.transforms.evaluation import DEFAULT_THRESHOLD
from beam_ssj.lsh.transforms.lsh_block import LshBlock

ONLY_FOR_LSH = ("num_hashes", "rows_per_band", "shifted", "max_block_size")
BLOCK_COUNTERS = ("blocks", "blocks_of_one", "oversized_blocks")


def add_lsh(parser: Parser, one_setting: bool = True) -> None:
    add = parser.add_argument_group("LSH").add_argument
    if one_setting:
        add("--num_hashes", type=positive, metavar="N", help="default: by threshold and recall")
        add("--rows_per_band", type=positive, metavar="N", help="default: by threshold and recall")
        add("--shifted", action="store_true", help="start a band at every row")
    add("--recall", type=fraction, default=DEFAULT_RECALL, help="to aim for (default: 0.99)")
    add("--seed", type=whole, default=0, metavar="N", help="of the hash functions (default: 0)")
    add("--max_block_size", type=positive, metavar="N", help="drop larger blocks (default: none)")


def banding(arguments: Arguments) -> Banding:
    given = arguments.num_hashes, arguments.rows_per_band, arguments.shifted
    return Banding.choose(*given, arguments.threshold or DEFAULT_THRESHOLD, arguments.recall)


def lsh_block(arguments: Arguments, **more: Any) -> LshBlock:
    chosen = banding(arguments)
    return LshBlock(
        chosen.num_hashes,
        chosen.rows_per_band,
        shifted=chosen.shifted,
        seed=arguments.seed,
        max_block_size=arguments.max_block_size,
        **more,
    )


def describe(arguments: Arguments) -> str:
    chosen, threshold = banding(arguments), arguments.threshold or DEFAULT_THRESHOLD
    return f"LSH: {chosen}; expected recall at {threshold} is {chosen.recall(float(threshold)):.4f}"
