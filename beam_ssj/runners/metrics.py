"""A finished run's metrics, summed over its steps."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from apache_beam.metrics import MetricsFilter
from apache_beam.runners.runner import PipelineResult

from beam_ssj.steps.counters import NAMESPACE
from beam_ssj.steps.warnings import WARNINGS_NAMESPACE, warning_lines

AMOUNTS_NAMESPACE = "beam_ssj_amounts"  # of the counts that only --metrics shows


def collect_metrics(result: PipelineResult, expected: Iterable[str]) -> dict[str, Any]:
    """Gathers what --metrics writes. An expected counter that was never raised is 0."""
    found = result.metrics().query(MetricsFilter().with_namespace(NAMESPACE))
    counters = dict.fromkeys(expected, 0)
    for metric in sorted(found["counters"], key=lambda each: each.key.metric.name):
        if metric.result:
            name = metric.key.metric.name
            counters[name] = counters.get(name, 0) + metric.result
    by_name: dict[str, list[Any]] = {}
    for metric in found["distributions"]:
        if metric.result and metric.result.count:
            by_name.setdefault(metric.key.metric.name, []).append(metric.result)
    distributions = {
        name: {
            "count": sum(part.count for part in parts),
            "sum": sum(part.sum for part in parts),
            "min": min(part.min for part in parts),
            "max": max(part.max for part in parts),
        }
        for name, parts in sorted(by_name.items())
    }
    metrics: dict[str, Any] = {"counters": counters, "distributions": distributions}
    for each in result.metrics().query(MetricsFilter().with_namespace(AMOUNTS_NAMESPACE))[
        "counters"
    ]:
        metrics.setdefault("amounts", Counter())[each.key.metric.name] += each.result or 0
    made = result.metrics().query(MetricsFilter().with_namespace(WARNINGS_NAMESPACE))["counters"]
    warnings = warning_lines(each.key.metric.name for each in made)
    return metrics | {"remarks": warnings} if warnings else metrics
