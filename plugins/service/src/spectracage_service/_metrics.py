"""What Prometheus is told."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spectracage_service._log import Entry

_DRIFT = {
    "alarm": "1 once the drift alarm is raised.",
    "evidence": "The evidence of drift. The alarm is at 1 / false_alarm.",
    "samples": "The samples that the drift monitor has seen.",
}


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: Any = {"namespace": "spectracage", "registry": self._registry}
        self.requests = Counter("requests", "Requests, by HTTP status.", ["status"], **ours)
        self.seconds = Histogram("assess_seconds", "The time to answer with verdicts.", **ours)
        self._verdicts = Counter("verdicts", "Verdicts, by code.", ["code"], **ours)
        self._drift = {key: Gauge(f"drift_{key}", text, **ours) for key, text in _DRIFT.items()}

    def count(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._verdicts.labels(entry.record["code"]).inc()

    def text(self, drift: Mapping[str, Any]) -> bytes:
        for key, gauge in self._drift.items():
            gauge.set(drift[key])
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
                self.metrics.requests.labels(message["status"]).inc()
                if message["status"] == 200 and "/assess" in scope["path"]:
                    self.metrics.seconds.observe(time.perf_counter() - started)
            await send(message)

        await self.app(scope, receive, noted)
