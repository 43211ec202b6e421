"""Prometheus metrics. Labels come from a fixed set or from dialogs' names, never from a caller."""

from collections.abc import Iterator, Sized

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from cordboard.dialogs.trace import Turn
from cordboard.server.media.pool import MediaPool
from cordboard.server.records.facts import Ended, Started
from cordboard.server.records.link import WriterLink


class Metrics(Collector):
    def __init__(self, live_calls: Sized, pool: MediaPool, writer: WriterLink) -> None:
        self._live_calls, self._pool, self._writer = live_calls, pool, writer
        self.registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"cordboard_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, *buckets: float) -> Histogram:
            return Histogram(f"cordboard_{name}", meaning, buckets=buckets, registry=registry)

        self._calls = counter("calls", "Calls that have ended.", "dialog", "transport", "ended_by")
        self._turns = counter("turns", "Questions, by how they ended.", "dialog", "status")
        self._barge_ins = counter("barge_ins", "Questions that the caller cut short.", "dialog")
        self._length = histogram("call_seconds", "A call's length.", 5, 15, 30, 60, 120, 300, 900, 3600)
        self._delay = histogram(
            "answer_delay_seconds", "From the end of speech to its result.", 0.2, 0.3, 0.5, 0.8, 1.2, 1.7, 2.5
        )
        self._loss = histogram("packet_loss_ratio", "A call's share of lost packets.", 0, 0.01, 0.03, 0.1)
        self._jitter = histogram("jitter_seconds", "A call's jitter.", 0.005, 0.01, 0.02, 0.05, 0.1)

    def count_turn(self, call: Started, turn: Turn) -> None:
        self._turns.labels(call.dialog, turn.result.status.value).inc()
        if turn.heard.barged_in:
            self._barge_ins.labels(call.dialog).inc()
        if turn.heard.speech_end_ms is not None and turn.heard.keys is None:
            self._delay.observe((turn.heard.ended_ms - turn.heard.speech_end_ms) / 1000)

    def count_call(self, call: Started, how: Ended, length_ms: int) -> None:
        self._calls.labels(call.dialog, call.transport, how.by.value).inc()
        self._length.observe(length_ms / 1000)
        for histogram, name, scale in ((self._loss, "loss_percent", 100), (self._jitter, "jitter_ms", 1000)):
            if isinstance(value := how.media.get(name), int | float):
                histogram.observe(value / scale)

    def collect(self) -> Iterator[Metric]:
        writer = self._writer
        yield GaugeMetricFamily("cordboard_live_calls", "Calls in progress.", len(self._live_calls))
        yield GaugeMetricFamily("cordboard_full", "1 while new calls are refused.", self._pool.full)
        yield GaugeMetricFamily("cordboard_records_up", "1 while records can be stored.", not writer.fault)
        yield GaugeMetricFamily("cordboard_records_waiting", "Entries that wait in memory.", writer.waiting)
        yield CounterMetricFamily("cordboard_records_dropped", "Entries that were given up.", writer.dropped)
        busy = GaugeMetricFamily(
            "cordboard_worker_busy_ratio", "The share of time that a media worker works.", labels=["worker"]
        )
        late = GaugeMetricFamily("cordboard_worker_late_ratio", "Its share of late ticks.", labels=["worker"])
        for number, worker in enumerate(self._pool.workers):
            busy.add_metric([str(number)], worker.load.busy)
            late.add_metric([str(number)], worker.load.late)
        yield from (busy, late)
