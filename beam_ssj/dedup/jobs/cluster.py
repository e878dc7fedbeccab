"""The job `cluster`."""

import apache_beam as beam

from beam_ssj.cli import options
from beam_ssj.cli.options import Arguments, Parser
from beam_ssj.io.write.write_table import Output
from beam_ssj.join.transforms.components import cluster_members
from beam_ssj.matching.jobs import join_options
from beam_ssj.rows import ClusterMember
from beam_ssj.wiring.batches import Unpack

COUNTERS = (*options.DOCUMENT_COUNTERS, "comparisons", "clusters")

remarks = join_options.remarks


def add_options(parser: Parser) -> None:
    options.add_input(parser)
    options.add_output(parser)
    join_options.add_options(parser, with_right=False)


def build(pipeline: beam.Pipeline, arguments: Arguments) -> list[Output]:
    found = join_options.build(pipeline, arguments, "Clusters")
    members = cluster_members(found.matched.matches) | beam.ParDo(Unpack(ClusterMember))
    return [options.table_output(members, arguments), *found.side_outputs]
