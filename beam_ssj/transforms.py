"""The transforms, which `beam_ssj` also exports."""

from typing import TYPE_CHECKING, Any

import beam_ssj

if TYPE_CHECKING:
    from beam_ssj import (
        Cluster,
        CountAnchors,
        CountLinks,
        Deduplicate,
        FrequencyOrder,
        LinkGraph,
        LshBlock,
        PairwiseJoin,
        PrefixIndex,
        ReadCounts,
        ReadManifest,
        Reconstruct,
        RevisionDiff,
        SimilarityJoin,
        Tokenize,
        WatAnchors,
        WatPages,
    )

__all__ = [
    "Cluster",
    "CountAnchors",
    "CountLinks",
    "Deduplicate",
    "FrequencyOrder",
    "LinkGraph",
    "LshBlock",
    "PairwiseJoin",
    "PrefixIndex",
    "ReadCounts",
    "ReadManifest",
    "Reconstruct",
    "RevisionDiff",
    "SimilarityJoin",
    "Tokenize",
    "WatAnchors",
    "WatPages",
]


def __getattr__(name: str) -> Any:
    if name not in beam_ssj.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(beam_ssj, name)
