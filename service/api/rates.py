"""The keys' rate limits. Each server process counts by itself."""

import ipaddress
import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.exceptions import HTTPException

from service.api.caller import Caller

# All the visitors of a site use the same search key. One of them may take a tenth of its limit,
# though never less than a person needs.
VISITORS = 10
LEAST_FOR_A_VISITOR = 20


class Rates:
    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def count(self, caller: Caller, address: str) -> None:
        """Raise a 429 past a limit. What a visitor is refused does not count against the key."""
        limit = caller.grant.rate_limit
        if limit is None or caller.key_id is None:
            return
        visitor = _visitor(address) if caller.role == "search" else None
        if visitor:
            share = max(limit // VISITORS, LEAST_FOR_A_VISITOR)
            self._hit("One visitor", share, caller.key_id, visitor)
        self._hit("This key", limit, caller.key_id)

    def _hit(self, who: str, limit: int, *counter: str) -> None:
        rate = RateLimitItemPerMinute(limit)
        if self._limiter.hit(rate, *counter):
            return
        free_at = self._limiter.get_window_stats(rate, *counter).reset_time
        seconds = max(1, math.ceil(free_at - time.time()))
        raise HTTPException(
            429,
            f"{who} may make {limit:,} requests a minute. Try again in {seconds} s.",
            {"Retry-After": str(seconds)},
        )


def _visitor(address: str) -> str | None:
    """None for loopback: that is a proxy which does not say for whom it asks."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, ipaddress.IPv6Address) and parsed.ipv4_mapped:
        parsed = parsed.ipv4_mapped
    if parsed.is_loopback:
        return None
    # A household has a whole /64 of IPv6 addresses.
    return str(parsed) if parsed.version == 4 else parsed.packed[:8].hex()
