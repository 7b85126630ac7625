"""A real server on loopback, in a thread of the test's own process.

It starts several times as fast as `ticnn serve`, since the modules and models are loaded already.
"""

import socket
from contextlib import contextmanager
from threading import Thread

import uvicorn

from benchmarks.harness.processes import Server, wait_for
from service.api.app import create_app
from service.settings import Settings


@contextmanager
def hosted(collection, *sources, **options):
    """Gives a client, which sends the `api_key` if there is one. The sources have been indexed."""
    given = {name: str(value) for name, value in options.items()}  # as in the environment
    settings = Settings(collection=str(collection), **given)
    with socket.create_server(("127.0.0.1", 0)) as listener, settings.open_collection() as opened:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(opened, settings, sources)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        headers = {"X-API-Key": options["api_key"]} if options.get("api_key") else {}
        try:
            with Server(base_url=address, headers=headers, timeout=120, trust_env=False) as client:
                wait_for(lambda: client.get("/readyz").status_code == 200)
                if sources:
                    assert client.finished("/v1/jobs/1")["status"] == "done"
                yield client
        finally:
            server.should_exit = True
            thread.join()
