"""Who may ask what. Decided from the headers alone, before any of the body is read."""

from contextlib import suppress
from dataclasses import dataclass

import anyio.to_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from service.api import origins, rules
from service.api.caller import Caller
from service.api.keyring import Keyring
from service.api.problems import problem, problem_of
from service.api.rates import Rates
from service.api.rules import is_among
from service.disclosure import shows_locations
from service.settings import Settings
from ticnn.types.errors import Forbidden, Outage, TicnnError, Unauthorized
from ticnn.types.keys import ANY_ORIGIN, EVERYTHING, Grant
from ticnn.types.names import DEFAULT_NAME


@dataclass
class _Visit:
    """One request, and what has been found out about it so far."""

    route: str  # as in `rules`
    headers: Headers
    address: str
    caller: Caller
    readers: list[str]  # the origins whose pages may read the answer

    @property
    def is_preflight(self) -> bool:
        asks = "origin" in self.headers and "access-control-request-method" in self.headers
        return asks and self.route.startswith("OPTIONS ")

    @property
    def collection(self) -> str | None:
        """The one that its key must cover."""
        name = self.caller.collection
        is_general = name == DEFAULT_NAME and is_among(self.route, rules.ABOUT_ALL_COLLECTIONS)
        return None if is_general else name


class Access:
    def __init__(self, app: ASGIApp, settings: Settings, keyring: Keyring) -> None:
        self._app = app
        self._settings = settings
        self._keyring = keyring
        self._rates = Rates()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        visit = _Visit(
            route=f"{method} {scope['path']}",
            headers=Headers(scope=scope),
            address=(scope.get("client") or [""])[0],
            caller=Caller(Grant("search"), scope["collection"]),
            readers=self._settings.cors_origins,
        )
        refusal = None
        if is_among(visit.route, rules.EMBEDDED):
            visit.readers = [ANY_ORIGIN]
        elif not is_among(visit.route, rules.PROBES):
            refusal = await anyio.to_thread.run_sync(self._refusal, visit)
        scope.setdefault("state", {})["caller"] = visit.caller
        shows_locations.set(visit.caller.role == "write" or not self._keyring.was_needed)
        await origins.readable_from(visit.readers, refusal or self._app)(scope, receive, send)

    def _refusal(self, visit: _Visit) -> Response | None:
        try:
            if is_among(visit.route, rules.PAGES):
                self._check_page(visit)
            elif visit.is_preflight:
                self._let_all_keys_read(visit)  # it carries no key, and reaches no route
            elif self._needs_key(visit):
                self._check_key(visit)
            else:
                origins.check_host(visit.headers, self._settings)
                origins.check_origin_without_key(visit.headers, self._settings)
                visit.caller = Caller(EVERYTHING, visit.caller.collection)
        except HTTPException as refusal:
            return problem(refusal.status_code, refusal.detail, refusal.headers)
        except TicnnError as error:
            is_refusal = isinstance(error, Forbidden | Unauthorized)  # any other may name a path
            shows_locations.set(is_refusal or not self._keyring.was_needed)
            return problem_of(error)
        return None

    def _check_page(self, visit: _Visit) -> None:
        try:
            origins.check_host(visit.headers, self._settings)
        except Forbidden:
            if not self._keyring.is_needed():
                raise

    def _needs_key(self, visit: _Visit) -> bool:
        if visit.route == "GET /metrics":
            with suppress(Outage):  # during which they matter most
                self._keyring.is_needed()
            return self._keyring.was_needed
        return self._keyring.is_needed()

    def _check_key(self, visit: _Visit) -> None:
        try:
            visit.caller = self._keyring.identify(visit.headers, visit.caller.collection)
        except Unauthorized:
            self._let_all_keys_read(visit)  # so that a shop's page can tell why
            raise
        grant = visit.caller.grant
        visit.readers = grant.origins or visit.readers
        origins.check_origin_of_key(visit.headers, grant)
        self._rates.count(visit.caller, visit.address)
        if visit.collection is not None:
            grant.require(visit.collection)
        rules.check_route(grant, visit.route)

    def _let_all_keys_read(self, visit: _Visit) -> None:
        if "origin" in visit.headers:
            visit.readers = [*visit.readers, *self._keyring.origins(visit.collection)]
