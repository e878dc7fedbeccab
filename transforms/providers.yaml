# The transforms of beam_ssj for Beam YAML. A transform's `config` holds its Python arguments.
# make_providers.py writes this file.
- type: python
  transforms:
    AttachTexts: beam_ssj.AttachTexts
    Authors: beam_ssj.Authors
    Cluster: beam_ssj.Cluster
    CountAnchors: beam_ssj.CountAnchors
    CountLinks: beam_ssj.CountLinks
    CountTokens: beam_ssj.CountTokens
    Decontaminate: beam_ssj.Decontaminate
    Deduplicate: beam_ssj.Deduplicate
    EvaluateLsh: beam_ssj.EvaluateLsh
    FrequencyOrder: beam_ssj.FrequencyOrder
    LinkGraph: beam_ssj.LinkGraph
    LshBlock: beam_ssj.LshBlock
    MatchIndex: beam_ssj.MatchIndex
    MatchRecords: beam_ssj.MatchRecords
    NumberedGraph: beam_ssj.NumberedGraph
    PairwiseJoin: beam_ssj.PairwiseJoin
    PrefixIndex: beam_ssj.PrefixIndex
    ReadCounts: beam_ssj.ReadCounts
    ReadDiffs: beam_ssj.ReadDiffs
    ReadDocuments: beam_ssj.ReadDocuments
    ReadManifest: beam_ssj.ReadManifest
    Reconstruct: beam_ssj.Reconstruct
    RemovePassages: beam_ssj.RemovePassages
    Resolve: beam_ssj.Resolve
    RevisionDiff: beam_ssj.RevisionDiff
    ScorePairs: beam_ssj.ScorePairs
    SimilarityJoin: beam_ssj.SimilarityJoin
    SweepLsh: beam_ssj.SweepLsh
    Tokenize: beam_ssj.Tokenize
    WatAnchors: beam_ssj.WatAnchors
    WatPages: beam_ssj.WatPages
    WriteIndex: beam_ssj.WriteIndex
    WriteRecords: beam_ssj.WriteRecords
    WriteReport: beam_ssj.WriteReport
    WriteTable: beam_ssj.WriteTable
