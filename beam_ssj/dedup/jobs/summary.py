"""What the summaries of `dedup` and `cluster` say beside their counters."""

from collections.abc import Iterator, Mapping

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments
from beam_ssj.join.jobs import join_options

_SUSPICIOUS_SIZE, _SUSPICIOUS_SHARE, _ALWAYS_SUSPICIOUS = 100, 0.01, 10_000


def summary_lines(arguments: Arguments, statistics: Mapping[str, int]) -> Iterator[str]:
    yield from join_options.summary_lines(arguments, statistics)
    largest = statistics.get("cluster_size", 0)
    share = largest / max(1, statistics.get("documents", 0))
    if largest >= _ALWAYS_SUSPICIOUS or (
        largest >= _SUSPICIOUS_SIZE and share >= _SUSPICIOUS_SHARE
    ):
        yield f"warning: one cluster has {largest:,} documents ({share:.1%}); --report shows it"
    if saved := statistics.get("saved_from_boilerplate"):
        yield (
            f"documents that resemble another only in boilerplate, and so are no duplicates: "
            f"{saved:,}; --report shows that text, and --count_boilerplate lets it count"
        )
    yield from options.advice_on_short_texts(arguments, statistics)
