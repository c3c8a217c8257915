"""Listening, on this machine only unless there is a token."""

from __future__ import annotations

import gc
import socket

import spectracage as sc
import uvicorn
from fastapi import FastAPI

from spectracage_service._access import HOW_TO_SET_A_TOKEN, is_local


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    if not (has_token or is_local(host)):
        raise sc.ConfigError(
            f"Other machines can reach {host or 'every address'}, so the service needs a token. "
            + HOW_TO_SET_A_TOKEN
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise sc.ConfigError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def run(app: FastAPI, listener: socket.socket) -> None:
    """Until a signal stops it. Requests that have begun are answered first."""
    gc.freeze()  # what is loaded by now stays, and need not be searched again and again
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(config).run([listener])
