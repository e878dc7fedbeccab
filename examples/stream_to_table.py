"""Writes the posts of a Pub/Sub subscription to BigQuery, less the copies of the last ten minutes.

    python examples/stream_to_table.py --subscription projects/P/subscriptions/S --dataset P:D

Each message is JSON with `event_id`, `tenant` and `body`. Other flags go to Beam. The tests run
`build` with stand-ins for the source and the tables; it has not been run against Google Cloud.
"""

import argparse
import json

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from beam_ssj import Deduplicate

FIELDS = "event_id", "tenant", "body"
SCHEMAS = {
    "posts": "event_id:STRING,tenant:STRING,body:STRING,published:TIMESTAMP",
    "copies": "id:STRING,kept_id:STRING,similarity:FLOAT",
    "bad_messages": "message:STRING,cause:STRING",
}


def parsed(message):
    try:
        post = json.loads(message)
        post = {name: post[name] for name in FIELDS}
        for value in post.values():
            str.encode(value)  # It fails for anything but a valid string.
    except (ValueError, KeyError, TypeError) as error:
        bad = {"message": message.decode(errors="backslashreplace"), "cause": repr(error)}
        return beam.pvalue.TaggedOutput("bad", bad)
    return post


def with_time(post, time=beam.DoFn.TimestampParam):
    return {**post, "published": time.to_rfc3339()}


def build(messages, write):
    """`write(name)` gives the sink for one of the tables."""
    posts, bad = messages | beam.Map(parsed).with_outputs("bad", main="posts")
    result = posts | Deduplicate(
        within=600, id="event_id", text="body", group_by="tenant", with_removed=True
    )
    tables = {
        "posts": result.kept | beam.Map(with_time),
        "copies": result.removed | beam.Map(lambda removed: removed._asdict()),
        "bad_messages": bad,
    }
    for name, rows in tables.items():
        rows | f"Write {name}" >> write(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subscription", required=True)
    parser.add_argument("--dataset", required=True)
    own, flags = parser.parse_known_args()
    with beam.Pipeline(options=PipelineOptions(flags, streaming=True)) as pipeline:
        build(
            pipeline | beam.io.ReadFromPubSub(subscription=own.subscription),
            lambda name: beam.io.WriteToBigQuery(f"{own.dataset}.{name}", schema=SCHEMAS[name]),
        )


if __name__ == "__main__":
    main()
