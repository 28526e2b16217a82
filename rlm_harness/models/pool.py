"""A pool of HTTP connections for hundreds of threads."""

import ssl
import urllib.request
from collections import deque
from collections.abc import Callable, Iterator
from typing import cast

import httpx2

from rlm_harness.models.endpoint import Endpoint

# Shorter than the five seconds after which uvicorn, under vLLM and others, closes an idle connection.
_IDLE_SECONDS = 4


def http_client(endpoint: Endpoint) -> httpx2.Client:
    if not endpoint.is_local and urllib.request.getproxies():
        # Only the library's own pool follows the environment's proxy settings.
        return httpx2.Client(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32))
    return httpx2.Client(transport=_Lanes(secure=endpoint.url.startswith("https")), trust_env=False)


class _Lanes(httpx2.BaseTransport):
    """A stack of transports with one connection each.

    The library's pool polls every idle socket under one lock at the start and the end of each request.
    """

    def __init__(self, *, secure: bool) -> None:
        # Loading the certificates is slow, so it is done once, and only if they are needed.
        self._tls = httpx2.create_ssl_context() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._idle: deque[httpx2.HTTPTransport] = deque()
        self._closed = False

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            lane = self._idle.pop()
        except IndexError:
            lane = httpx2.HTTPTransport(verify=self._tls, limits=httpx2.Limits(keepalive_expiry=_IDLE_SECONDS))
        response = lane.handle_request(request)
        response.stream = _Returning(cast(httpx2.SyncByteStream, response.stream), lambda: self._put_back(lane))
        return response

    def _put_back(self, lane: httpx2.HTTPTransport) -> None:
        self._idle.append(lane)
        if self._closed:
            self.close()

    def close(self) -> None:
        self._closed = True
        for lane in self._idle.copy():
            lane.close()


class _Returning(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream, put_back: Callable[[], None]) -> None:
        self._stream, self._put_back = stream, put_back

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._stream)

    def close(self) -> None:
        self._stream.close()
        self._put_back()
