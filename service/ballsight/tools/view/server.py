"""Serves one page to a browser, and to nothing that another site has put there."""

import ipaddress
import mimetypes
import secrets
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from urllib.parse import urlsplit

from ballsight.common.errors import InputError
from ballsight.publish.sockets import is_loopback

MAX_BODY_BYTES = 100_000
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _is_ours(host: str) -> bool:
    """Any other name may be one that a site has pointed at this machine."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        own = socket.gethostname().lower()
        return name in ("localhost", own, f"{own}.local") or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 10

    def _name(self) -> str | None:
        host, path = self.headers.get("Host", ""), self.path.partition("?")[0]
        prefix, name = path[: len(self.server.prefix)], path[len(self.server.prefix) :]
        followed_link = not name and self.headers.get("Sec-Fetch-Mode") == "navigate"
        foreign = self.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not followed_link
        foreign |= self.headers.get("Origin", f"http://{host}") != f"http://{host}"
        if foreign or not _is_ours(host) or not secrets.compare_digest(prefix.encode(), self.server.prefix.encode()):
            self.send_error(403, "open the address that ballsight printed")
            return None
        return name or "index.html"

    def _answer(self, name: str, make: Callable[[], bytes] | None) -> None:
        if not make:
            self.send_error(404)
            return
        body = make()
        self.send_response(200)
        kind = mimetypes.guess_type(name)[0] or "text/plain"
        for header, value in (HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(header, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def do_GET(self) -> None:
        if name := self._name():
            self._answer(name, self.server.gets.get(name))

    def do_POST(self) -> None:
        if name := self._name():
            length, take = self.headers.get("Content-Length", ""), self.server.posts.get(name)
            if not length.isdecimal() or len(length) > 9 or int(length) > MAX_BODY_BYTES:
                self.send_error(413)
            else:
                self._answer(name, (lambda: take(self.rfile.read(int(length)))) if take else None)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class PageServer(ThreadingHTTPServer):
    daemon_threads = False  # so that closing lets the last answer out

    def __init__(
        self,
        page: str,
        address: tuple[str, int],
        gets: Mapping[str, Callable[[], bytes]],
        posts: Mapping[str, Callable[[bytes], bytes]] | None = None,
    ) -> None:
        host, folder = address[0], resources.files("ballsight.tools.view") / "pages"
        files = {"index.html": f"{page}.html"} | {name: name for name in (f"{page}.js", "court.js", "style.css")}
        self.gets = {name: (folder / file).read_bytes for name, file in files.items()} | dict(gets)
        self.posts = posts or {}
        # Where others can reach it, or it changes something, the address is a secret.
        self.prefix = "/" if is_loopback(host) and not posts else f"/{secrets.token_urlsafe(9)}/"
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise InputError(
                f"cannot serve on {host}:{address[1]} ({error.strerror}): choose another --address"
            ) from error
        shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self.server_address[1]}{self.prefix}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
