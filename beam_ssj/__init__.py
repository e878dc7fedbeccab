"""Similar sets and near-duplicate documents at any scale, on Apache Beam."""

import importlib
from typing import TYPE_CHECKING, Any

from beam_ssj.errors import InputError
from beam_ssj.revisions.rows import Diff, LinkChange, Revision, RevisionHeader, RevisionPair
from beam_ssj.rows import (
    BadRecord,
    ClusterMember,
    Document,
    LshBucket,
    OrderedSet,
    RemovedDocument,
    SimilarPair,
    TokenSet,
)
from beam_ssj.version import __version__ as __version__
from beam_ssj.web.rows import Edge, Link, PageLinks

if TYPE_CHECKING:
    from beam_ssj.dedup.transforms.cluster import Cluster as Cluster
    from beam_ssj.dedup.transforms.deduplicate import Deduplicate as Deduplicate
    from beam_ssj.io.read.read_documents import ReadDocuments as ReadDocuments
    from beam_ssj.io.write.write_table import WriteTable as WriteTable
    from beam_ssj.join.transforms.frequency_order import FrequencyOrder as FrequencyOrder
    from beam_ssj.join.transforms.pairwise_join import PairwiseJoin as PairwiseJoin
    from beam_ssj.join.transforms.prefix_index import PrefixIndex as PrefixIndex
    from beam_ssj.lsh.signatures import lsh_keys as lsh_keys
    from beam_ssj.lsh.transforms.lsh_block import LshBlock as LshBlock
    from beam_ssj.matching.transforms.similarity_join import SimilarityJoin as SimilarityJoin
    from beam_ssj.revisions.selection import Significance as Significance
    from beam_ssj.revisions.transforms.read_diffs import ReadDiffs as ReadDiffs
    from beam_ssj.revisions.transforms.reconstruct import Reconstruct as Reconstruct
    from beam_ssj.revisions.transforms.revision_diff import RevisionDiff as RevisionDiff
    from beam_ssj.runners.launch import pipeline_options as pipeline_options
    from beam_ssj.text.transforms import Tokenize as Tokenize
    from beam_ssj.web.transforms.counts import CountAnchors as CountAnchors
    from beam_ssj.web.transforms.counts import CountLinks as CountLinks
    from beam_ssj.web.transforms.counts import LinkGraph as LinkGraph
    from beam_ssj.web.transforms.read_counts import ReadCounts as ReadCounts
    from beam_ssj.web.transforms.read_crawl import ReadManifest as ReadManifest
    from beam_ssj.web.transforms.read_crawl import WatAnchors as WatAnchors
    from beam_ssj.web.transforms.read_crawl import WatPages as WatPages

# Loaded on first use: Beam takes a second to import, and logs before the command can quieten it.
_MODULES = {
    "Cluster": "dedup.transforms.cluster",
    "Deduplicate": "dedup.transforms.deduplicate",
    "FrequencyOrder": "join.transforms.frequency_order",
    "LshBlock": "lsh.transforms.lsh_block",
    "PairwiseJoin": "join.transforms.pairwise_join",
    "PrefixIndex": "join.transforms.prefix_index",
    "ReadDiffs": "revisions.transforms.read_diffs",
    "ReadDocuments": "io.read.read_documents",
    "Significance": "revisions.selection",
    "SimilarityJoin": "matching.transforms.similarity_join",
    "Tokenize": "text.transforms",
    "WatAnchors": "web.transforms.read_crawl",
    "CountAnchors": "web.transforms.counts",
    "CountLinks": "web.transforms.counts",
    "LinkGraph": "web.transforms.counts",
    "ReadCounts": "web.transforms.read_counts",
    "ReadManifest": "web.transforms.read_crawl",
    "WatPages": "web.transforms.read_crawl",
    "RevisionDiff": "revisions.transforms.revision_diff",
    "Reconstruct": "revisions.transforms.reconstruct",
    "WriteTable": "io.write.write_table",
    "pipeline_options": "runners.launch",
    "lsh_keys": "lsh.signatures",
}

__all__ = [
    "BadRecord",
    "ClusterMember",
    "Diff",
    "Document",
    "Edge",
    "InputError",
    "Link",
    "LinkChange",
    "LshBucket",
    "OrderedSet",
    "PageLinks",
    "RemovedDocument",
    "Revision",
    "RevisionHeader",
    "RevisionPair",
    "SimilarPair",
    "TokenSet",
]
__all__ += list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
