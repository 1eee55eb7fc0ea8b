"""A viser server that only its own page can reach.

viser accepts a websocket from any page in the user's browser, and from any user of the machine.
It has no option against that, so each request is checked before viser sees it.
"""

import contextlib
import io
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import parse_qsl

import viser
import websockets.asyncio.server as websockets
from websockets.http11 import Request, Response

_HOST = "127.0.0.1"
_HEADERS = {
    # The page unpacks its own scripts, and may fetch nothing from elsewhere.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}

Handler = Callable[[websockets.ServerConnection, Request], Response | None]
Answer = Callable[[dict[str, str]], str]  # from a query to text


class _Unshared(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser would open a tunnel to a public relay."""


@contextlib.contextmanager
def private_server(
    port: int, answers: Mapping[str, Answer] | None = None
) -> Iterator[tuple[viser.ViserServer, str]]:
    """Also gives its address, which holds a secret. A port in use gives way to the next.

    The `answers` are for page.js, by the path that it asks at.
    """
    secret, serve = secrets.token_urlsafe(16), websockets.serve

    def guarded(*arguments: Any, process_request: Handler, **options: Any) -> Any:
        handler = _with_script(process_request, {} if answers is None else answers)
        return serve(*arguments, process_request=_checking(handler, secret), **options)

    with (
        mock.patch.object(websockets, "serve", side_effect=guarded) as used,
        contextlib.redirect_stdout(io.StringIO()),  # it would print an address without the secret
    ):
        server = _Unshared(_HOST, port, verbose=False)
    try:
        if not used.called:
            raise RuntimeError(f"viser {viser.__version__} cannot be kept private; install 1.1")
        yield server, f"http://{_HOST}:{server.get_port()}/{secret}/"
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()


def _with_script(handler: Handler, answers: Mapping[str, Answer]) -> Handler:
    script = b"<script>%s</script>" % Path(__file__).with_name("page.js").read_bytes()

    def answer(connection: websockets.ServerConnection, request: Request) -> Response | None:
        path, _, query = request.path.removeprefix("/").partition("?")
        if path in answers or path == "alive":
            text = answers[path](dict(parse_qsl(query))) if path in answers else ""
            return connection.respond(HTTPStatus.OK, text)
        if "Accept-Encoding" in request.headers:
            del request.headers["Accept-Encoding"]
        response = handler(connection, request)
        if response and not path:
            response.body = bytes(response.body).replace(b"<head>", b"<head>" + script, 1)
            del response.headers["Content-Length"]
            response.headers["Content-Length"] = str(len(response.body))
        return response

    return answer


def _checking(handler: Handler, secret: str) -> Handler:
    def check(connection: websockets.ServerConnection, request: Request) -> Response | None:
        given, _, rest = request.path.removeprefix("/").partition("/")
        # Compared with the host as the browser has it, so that a tunnel may use any port.
        our_origins = {f"http://{host}" for host in request.headers.get_all("Host")}
        is_own_page = our_origins >= set(request.headers.get_all("Origin"))
        if not (is_own_page and secrets.compare_digest(ascii(given), ascii(secret))):
            advice = "Open the whole address that `bound3d annotate` printed.\n"
            return connection.respond(HTTPStatus.FORBIDDEN, advice)
        if response := handler(connection, replace(request, path=f"/{rest}")):
            response.headers.update(_HEADERS)
        return response

    return check
