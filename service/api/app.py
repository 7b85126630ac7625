"""The application, put together."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import anyio.to_thread
from fastapi import FastAPI

from service.api import (
    detect_routes,
    duplicate_routes,
    feed_routes,
    feedback_routes,
    group_routes,
    image_routes,
    item_routes,
    key_routes,
    match_routes,
    model_routes,
    pages,
    problems,
    search_routes,
    source_routes,
    status_routes,
    task_routes,
)
from service.api.access import Access
from service.api.addressing import Addressing
from service.api.admission import Admission
from service.api.ignored import JsonAnswer, accepted_by_route
from service.api.keyring import Keyring
from service.api.observation import Metrics, Observation
from service.settings import Settings
from ticnn import Collection
from ticnn.hosting import Commons, Hosts, MemoryBudget
from ticnn.types.job_options import JobOptions
from ticnn.types.keys import WAY_IN

log = logging.getLogger(__name__)

SPARE_THREADS = 16  # for the light routes, while searches and downloads are at their limits


def create_app(
    collection: Collection,
    settings: Settings,
    sources: Sequence[Path | str] = (),
    job: JobOptions = JobOptions(),
) -> FastAPI:
    """Serve `collection` and the others in its place, and index `sources` into it meanwhile.

    The caller closes it.
    """
    commons = Commons(
        roots=settings.roots,
        watch=settings.watch,
        rescan_seconds=settings.rescan_seconds,
        max_queue=settings.max_queue,
        upload_memory=MemoryBudget(2 * settings.max_body_bytes),
    )
    hosts = Hosts(collection, commons, sources)
    metrics = Metrics(hosts)
    keyring = Keyring(hosts.default.collection, settings)
    if keyring.is_needed() and not keyring.has_owner():
        log.warning("This server asks everyone for a key, and none is an owner's. %s", WAY_IN)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        limiter = anyio.to_thread.current_default_thread_limiter()
        limiter.total_tokens = settings.max_queue + settings.max_downloads + SPARE_THREADS
        hosts.start(job)
        try:
            yield
        finally:
            await anyio.to_thread.run_sync(hosts.stop)

    app = FastAPI(
        title="ticnn",
        summary="Finds the same object or scene among your photos.",
        description="Every /v1 route also answers under `/v1/collections/{name}`.",
        version=version("ticnn"),
        lifespan=lifespan,
        responses=problems.RESPONSES,
        default_response_class=JsonAnswer,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.hosts = hosts
    app.state.settings = settings
    app.state.metrics = metrics
    problems.install(app)
    for router in (
        search_routes.router,
        detect_routes.router,
        image_routes.router,
        item_routes.router,
        feed_routes.router,
        feedback_routes.router,
        group_routes.router,
        match_routes.router,
        duplicate_routes.router,
        source_routes.router,
        model_routes.router,
        task_routes.jobs,
        task_routes.evaluations,
        key_routes.collections,
        key_routes.keys,
        status_routes.router,
    ):
        app.include_router(router)
    pages.install(app)
    _declare_keys(app)
    app.state.accepted = accepted_by_route(app.openapi())

    # The last one added is the first that a request meets.
    app.add_middleware(Admission, settings=settings)
    app.add_middleware(Access, settings=settings, keyring=keyring)
    app.add_middleware(Addressing)
    app.add_middleware(Observation, metrics=metrics)
    return app


def _declare_keys(app: FastAPI) -> None:
    """Keys are checked in middleware, so the schema does not learn of them by itself."""
    generate = app.openapi

    def with_keys() -> dict[str, object]:
        schema = generate()
        schema["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        schema["security"] = [{"bearer": []}, {"header": []}, {}]
        return schema

    app.openapi = with_keys  # type: ignore[method-assign]
