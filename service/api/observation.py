"""Request ids, the access log, metrics, and the headers that every answer carries."""

import logging
import math
import re
import time
import uuid
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.problems import problem
from service.logs import request_id
from ticnn import Collection
from ticnn.hosting import Hosts
from ticnn.types.errors import StorageError

log = logging.getLogger(__name__)

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob: data:; media-src 'self' blob:; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Metrics:
    def __init__(self, hosts: Hosts) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "ticnn_requests", "Requests answered", ["method", "route", "status"], registry=registry
        )
        self.latency = Histogram(
            "ticnn_request_seconds", "Time to answer", ["route"], buckets=BUCKETS, registry=registry
        )
        self.under_way = Gauge("ticnn_requests_under_way", "Requests now open", registry=registry)
        images = Gauge("ticnn_images", "Images stored", registry=registry)
        images.set_function(lambda: _count(hosts.default.collection))
        stages = Histogram(
            "ticnn_stage_seconds", "Time by stage", ["stage"], buckets=BUCKETS, registry=registry
        )
        hosts.time_stages(lambda stage, took: stages.labels(stage).observe(took))


def _count(collection: Collection) -> float:
    try:
        return collection.count()
    except StorageError:  # the other metrics matter most during an outage
        return math.nan


class Observation:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        current = given if re.fullmatch(r"[\w.-]{1,64}", given, re.ASCII) else uuid.uuid4().hex[:16]
        token = request_id.set(current)
        started = time.perf_counter()
        path = scope["path"]  # with a collection's name, which is taken out further in
        status = 0

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update({**SAFETY_HEADERS, "X-Request-ID": current})
            await send(message)

        try:
            with self._metrics.under_way.track_inprogress():
                await self._app(scope, receive, marked)
        except Exception:
            log.exception("Unexpected error")
            if not status:
                detail = f"An unexpected error. The server's log has it under {current}."
                await problem(500, detail)(scope, receive, marked)
        finally:
            self._record(scope, path, status, time.perf_counter() - started)
            request_id.reset(token)

    def _record(self, scope: Scope, path: str, status: int, seconds: float) -> None:
        # Labels come from fixed sets, so that clients cannot make up new series.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.latency.labels(route).observe(seconds)
        fields = {
            "method": method,
            "path": path,
            "status": status,
            "ms": round(1000 * seconds, 1),
        }
        routine = status < 400 and route in ("/healthz", "/readyz", "/metrics")
        level = logging.DEBUG if routine else logging.INFO
        log.log(level, "%s %s %d", method, path, status, extra={"fields": fields})
