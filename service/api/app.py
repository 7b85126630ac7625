"""The application, put together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import anyio.to_thread
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from service.api import (
    detect_routes,
    duplicate_routes,
    feed_routes,
    feedback_routes,
    group_routes,
    image_routes,
    item_routes,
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
from service.api.admission import Admission
from service.api.context import Context
from service.api.ignored import JsonAnswer, accepted_by_route
from service.api.observation import Metrics, Observation
from service.settings import Settings
from ticnn import Collection
from ticnn.hosting import Host
from ticnn.types.job_options import JobOptions

SPARE_THREADS = 16  # for the light routes, while searches and downloads are at their limits
EXPOSED_HEADERS = (
    *("Content-Range", "ETag", "Location", "Retry-After", "X-Request-ID"),
    *("X-Image-Width", "X-Image-Height"),
)


def create_app(
    collection: Collection,
    settings: Settings,
    sources: Sequence[Path | str] = (),
    job: JobOptions = JobOptions(),
) -> FastAPI:
    """Serve `collection`, and index `sources` in the background. The caller closes it."""
    host = Host(
        collection,
        sources,
        roots=settings.roots,
        watch=settings.watch,
        rescan_seconds=settings.rescan_seconds,
        max_queue=settings.max_queue,
        upload_memory=2 * settings.max_body_bytes,
    )
    metrics = Metrics(collection, host)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        limiter = anyio.to_thread.current_default_thread_limiter()
        limiter.total_tokens = settings.max_queue + settings.max_downloads + SPARE_THREADS
        host.start(job)
        try:
            yield
        finally:
            await anyio.to_thread.run_sync(host.stop)

    app = FastAPI(
        title="ticnn",
        summary="Finds the same object or scene among your photos.",
        version=version("ticnn"),
        lifespan=lifespan,
        responses=problems.RESPONSES,
        default_response_class=JsonAnswer,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = Context(collection, host, settings)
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
        status_routes.router,
    ):
        app.include_router(router)
    pages.install(app)
    _declare_keys(app)
    app.state.accepted = accepted_by_route(app.openapi())

    # The last one added is the first that a request meets.
    app.add_middleware(Admission, settings=settings)
    app.add_middleware(Access, settings=settings)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=EXPOSED_HEADERS,
        )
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
