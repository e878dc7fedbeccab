# The transforms of beam_ssj for Beam YAML. A transform's `config` holds its Python arguments.
# Those from beam_yaml also take `error_handling`. make_providers.py writes this file.
- type: python
  transforms:
    AttachTexts: beam_ssj.AttachTexts
    Authors: beam_ssj.beam_yaml.Authors
    Cluster: beam_ssj.Cluster
    CountAnchors: beam_ssj.CountAnchors
    CountLinks: beam_ssj.CountLinks
    CountTokens: beam_ssj.CountTokens
    Decontaminate: beam_ssj.beam_yaml.Decontaminate
    Deduplicate: beam_ssj.beam_yaml.Deduplicate
    EvaluateLsh: beam_ssj.EvaluateLsh
    FrequencyOrder: beam_ssj.FrequencyOrder
    LinkGraph: beam_ssj.LinkGraph
    LshBlock: beam_ssj.LshBlock
    MatchIndex: beam_ssj.MatchIndex
    MatchRecords: beam_ssj.MatchRecords
    NumberedGraph: beam_ssj.NumberedGraph
    PairwiseJoin: beam_ssj.PairwiseJoin
    PrefixIndex: beam_ssj.PrefixIndex
    ReadCounts: beam_ssj.beam_yaml.ReadCounts
    ReadDiffs: beam_ssj.beam_yaml.ReadDiffs
    ReadDocuments: beam_ssj.beam_yaml.ReadDocuments
    ReadManifest: beam_ssj.ReadManifest
    Reconstruct: beam_ssj.Reconstruct
    RemovePassages: beam_ssj.beam_yaml.RemovePassages
    Resolve: beam_ssj.Resolve
    RevisionDiff: beam_ssj.beam_yaml.RevisionDiff
    ScorePairs: beam_ssj.ScorePairs
    SimilarityJoin: beam_ssj.SimilarityJoin
    SweepLsh: beam_ssj.SweepLsh
    Tokenize: beam_ssj.beam_yaml.Tokenize
    WatAnchors: beam_ssj.beam_yaml.WatAnchors
    WatPages: beam_ssj.beam_yaml.WatPages
    WriteIndex: beam_ssj.WriteIndex
    WriteRecords: beam_ssj.WriteRecords
    WriteReport: beam_ssj.WriteReport
    WriteTable: beam_ssj.WriteTable
