# The transforms of beam_ssj for Beam YAML. A transform's `config` holds its Python arguments.
- type: python
  transforms:
    ReadDocuments: beam_ssj.ReadDocuments
    WriteTable: beam_ssj.WriteTable
    Tokenize: beam_ssj.Tokenize
    FrequencyOrder: beam_ssj.FrequencyOrder
    PrefixIndex: beam_ssj.PrefixIndex
    PairwiseJoin: beam_ssj.PairwiseJoin
    LshBlock: beam_ssj.LshBlock
    SimilarityJoin: beam_ssj.SimilarityJoin
    MatchRecords: beam_ssj.MatchRecords
    Cluster: beam_ssj.Cluster
    Deduplicate: beam_ssj.Deduplicate
    RemovePassages: beam_ssj.RemovePassages
    Decontaminate: beam_ssj.Decontaminate
    WatAnchors: beam_ssj.WatAnchors
    CountAnchors: beam_ssj.CountAnchors
    CountLinks: beam_ssj.CountLinks
    LinkGraph: beam_ssj.LinkGraph
    ReadCounts: beam_ssj.ReadCounts
    ReadManifest: beam_ssj.ReadManifest
    WatPages: beam_ssj.WatPages
    RevisionDiff: beam_ssj.RevisionDiff
    Authors: beam_ssj.Authors
    Reconstruct: beam_ssj.Reconstruct
    ReadDiffs: beam_ssj.ReadDiffs
    AttachTexts: beam_ssj.AttachTexts
    CountTokens: beam_ssj.CountTokens
    EvaluateLsh: beam_ssj.EvaluateLsh
    ScorePairs: beam_ssj.ScorePairs
    SweepLsh: beam_ssj.SweepLsh
    WriteRecords: beam_ssj.WriteRecords
    WriteReport: beam_ssj.WriteReport
    WriteIndex: beam_ssj.WriteIndex
    MatchIndex: beam_ssj.MatchIndex
