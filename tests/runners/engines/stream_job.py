"""A streaming job for a cluster: `stream_job.py FOLDER FLAGS...`.

Its unbounded source reads FOLDER/step-0.json, step-1.json and so on, and waits for each. A file
has some rows and the next watermark. What comes out is appended to FOLDER/kept and FOLDER/removed.
"""

import json
import sys
from pathlib import Path

import apache_beam as beam
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.io.watermark_estimators import ManualWatermarkEstimator
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.timestamp import Duration, Timestamp

from beam_ssj import Deduplicate, pipeline_options


def timestamp(seconds):
    return Timestamp(micros=round(seconds * 1e6))


class Steps(beam.RestrictionProvider):
    def initial_restriction(self, _folder):
        return OffsetRange(0, 1 << 30)

    def create_tracker(self, restriction):
        return OffsetRestrictionTracker(restriction)

    def restriction_size(self, _folder, _restriction):
        return 1


class ReadSteps(beam.DoFn):
    TRACKER = beam.DoFn.RestrictionParam(Steps())
    WATERMARK = beam.DoFn.WatermarkEstimatorParam(ManualWatermarkEstimator.default_provider())

    @beam.DoFn.unbounded_per_element()
    def process(self, folder, tracker=TRACKER, watermark=WATERMARK):
        number = tracker.current_restriction().start
        if watermark.current_watermark() is None:
            watermark.set_watermark(Timestamp(0))
        if (file := Path(folder, f"step-{number}.json")).exists():
            if not tracker.try_claim(number):
                return
            rows, reached = json.loads(file.read_text())
            yield from (TimestampedValue(row, timestamp(row["time"])) for row in rows)
            watermark.set_watermark(timestamp(reached))
        tracker.defer_remainder(Duration(0.2))


def append(row, file, time=beam.DoFn.TimestampParam):
    with open(file, "a") as lines:
        lines.write(json.dumps([time.micros / 1e6, row]) + "\n")


def main(folder, *flags):
    pipeline = beam.Pipeline(options=pipeline_options([*flags, "--streaming"]))
    posts = pipeline | beam.Create([folder]) | beam.ParDo(ReadSteps())
    result = posts | Deduplicate(
        within=20.1, ngram=1, id="id", text="body", group_by="tenant", with_removed=True
    )
    for name, rows in result.items():
        rows | name >> beam.Map(append, f"{folder}/{name}")
    pipeline.run().wait_until_finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
