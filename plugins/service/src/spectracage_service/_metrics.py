"""What Prometheus is told."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs
import spectracage as sc
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from spectracage_conformity import DECISIONS
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spectracage_service._log import Entry

_DRIFT = {
    "alarm": "1 once the drift alarm is raised.",
    "evidence": "The evidence of drift. The alarm is at 1 / false_alarm.",
    "samples": "The samples that the drift monitor has seen.",
}
_STATUSES = ("200", "400", "401", "403", "404", "405", "413", "415", "422", "500", "503")
_CODES = (
    *("accepted", "high-risk", "novel", "out-of-bounds", "gate-shut"),
    *("missing-values", "absurd-values", "unreadable"),
    *("preprocessing-failed", "model-failed", "indicator-failed"),
    *("foreign", "unknown", "units", "too-plain", "large-error-bars", "not-reproduced"),
)


class CounterFromZero:
    """Prometheus' ``increase()`` misses the first count of a series that it never saw at 0.

    So the ``known`` labels start at 0. Any other, such as the code of someone's own indicator, is
    shown at 0 once, and its counts wait for the scrape after that.
    """

    def __init__(self, counter: Counter, known: Iterable[str]) -> None:
        self._counter, self._lock = counter, threading.Lock()
        self._shown = {label: counter.labels(label) for label in known}
        self._waiting: dict[str, int] = {}

    def count(self, label: str) -> None:
        with self._lock:
            if label in self._shown:
                self._shown[label].inc()
            else:
                self._waiting[label] = self._waiting.get(label, 0) + 1

    @contextmanager
    def scraped(self) -> Iterator[None]:
        with self._lock:
            self._shown |= {label: self._counter.labels(label) for label in self._waiting}
            yield
            for label, count in self._waiting.items():
                self._shown[label].inc(count)
            self._waiting.clear()


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: Any = {"namespace": "spectracage", "registry": self._registry}
        requests = Counter("requests", "Requests, by HTTP status.", ["status"], **ours)
        verdicts = Counter("verdicts", "Verdicts, by code.", ["code"], **ours)
        faults = [plugin.name for plugin in sc.plugins("faults")]
        self.requests = CounterFromZero(requests, _STATUSES)
        self._verdicts = CounterFromZero(verdicts, [*_CODES, *faults])
        decisions = Counter("decisions", "Decisions on samples.", ["decision"], **ours)
        self._decisions = CounterFromZero(decisions, DECISIONS)
        self._alarms = Gauge("open_alarms", "Alarms of drift or on lab values.", **ours)
        self.seconds = Histogram("assess_seconds", "The time to answer with verdicts.", **ours)
        self._drift = {key: Gauge(f"drift_{key}", text, **ours) for key, text in _DRIFT.items()}

    def count(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._verdicts.count(entry.record["code"])
            if decision := entry.record.get("decision"):
                self._decisions.count(decision)

    def text(self, drift: Mapping[str, Any], open_alarms: int) -> bytes:
        self._alarms.set(open_alarms)
        for key, gauge in self._drift.items():
            gauge.set(drift[key])
        with self.requests.scraped(), self._verdicts.scraped():
            return generate_latest(self._registry)


@attrs.frozen
class Measured:
    """Middleware that counts and times requests, refused ones too."""

    app: ASGIApp
    metrics: Metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def noted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.count(str(message["status"]))
                if message["status"] == 200 and "/assess" in scope["path"]:
                    self.metrics.seconds.observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, noted)
