"""Who may ask, and how much they may send."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

import attrs
import spectracage as sc
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOW_TO_SET_A_TOKEN = (
    "Set SPECTRACAGE_TOKEN, for one to the output of: "
    'python -c "import secrets; print(secrets.token_urlsafe())"'
)
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_TOKEN = re.compile(r"[!-~]{8,}")


def _lowered(hosts: Iterable[str]) -> frozenset[str]:
    return frozenset(map(str.lower, [hosts] if isinstance(hosts, str) else hosts))


@attrs.frozen
class Access:
    """``hosts`` are what clients may call the service, beside localhost and its address."""

    token: str | None = attrs.field(repr=False)
    hosts: frozenset[str] = attrs.field(converter=_lowered)
    most_mb: float

    def __attrs_post_init__(self) -> None:
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise sc.ConfigError(
                "A token takes at least 8 ASCII letters, digits or marks, and no space. "
                + HOW_TO_SET_A_TOKEN
            )
        if self.token is None and (others := [h for h in self.hosts if not is_local(h)]):
            raise sc.ConfigError(
                f"To answer as {min(others)}, the service needs a token. {HOW_TO_SET_A_TOKEN}"
            )
        if not 0 < self.most_mb < float("inf"):
            raise sc.ConfigError(f"`most_mb` must be a positive number, got {self.most_mb}.")


@attrs.frozen
class Guard:
    """Middleware. ``public`` paths hold nothing of the lab's, and need no token."""

    app: ASGIApp
    access: Access
    public: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(scope):
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, send)
        else:
            await self.app(scope, self._counted(receive), send)

    def _refusal(self, scope: Scope) -> HTTPException | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not self._is_ours(host, scope):
            # Else a site could point its own name at this machine, and read the answers.
            why = f"The Host {host[:80]!r} is not this service's. If it is, add --allow-host."
            return HTTPException(400, why)
        origin = headers.get(b"origin")
        if origin is not None and origin.decode("latin-1").lower().partition("://")[2] != host:
            return HTTPException(403, "The Origin is another site's page, which may not ask.")
        if self.access.token is None:
            if _is_remote((scope.get("client") or [""])[0]):
                return HTTPException(403, "A service without a token answers this machine only.")
        elif scope["path"].removeprefix(scope.get("root_path", "")) not in self.public:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            is_right = hmac.compare_digest(token.strip(), self.access.token.encode())
            if scheme.lower() != b"bearer" or not is_right:
                why = "The token is missing or wrong. Send 'Authorization: Bearer TOKEN'."
                return HTTPException(401, why, {"WWW-Authenticate": "Bearer"})
        stated = headers.get(b"content-length", b"")
        return self._too_large(float(stated) if stated.isdigit() else 0)

    def _is_ours(self, host: str, scope: Scope) -> bool:
        if not (match := _HOST.fullmatch(host)):
            return False
        name, address = match[1] or match[2], (scope.get("server") or [""])[0]
        is_our_address = name == address and _address(name) is not None
        return is_local(name) or name in self.access.hosts or is_our_address

    def _counted(self, receive: Receive) -> Receive:
        """A body in chunks states no length."""
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if refusal := self._too_large(size):
                raise refusal
            return message

        return counted

    def _too_large(self, size: float) -> HTTPException | None:
        if size <= (most := self.access.most_mb) * 1e6:
            return None
        return HTTPException(413, f"The body is over {most:g} MB, the limit. Send less at a time.")


def is_local(host: str) -> bool:
    address = _address(host)
    return host == "localhost" if address is None else address.is_loopback


def _is_remote(client: str) -> bool:
    """A client with no IP address is in this process, or on a Unix socket."""
    return _address(client) is not None and not is_local(client)


@lru_cache(maxsize=256)
def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
