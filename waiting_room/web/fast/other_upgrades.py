"""Serves a request that offers an upgrade which we do not take, as if it had offered none.

Java's HttpClient and `curl --http2` offer h2c on every plain connection. httptools stops at the
head of such a request, and uvicorn would serve it with no body.
"""

import httptools

from waiting_room.web.fast.uvicorn_internals import HttpProtocol


class DecliningHttpProtocol(HttpProtocol):
    def data_received(self, data: bytes) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return
            except httptools.HttpParserUpgrade as upgrade:
                if self.takes_upgrade():
                    self.handle_websocket_upgrade()
                if not self._declines_upgrade():
                    return
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _declines_upgrade(self) -> bool:
        return any(name == b"upgrade" for name, _ in self.headers) and not self.takes_upgrade()

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])

    def on_headers_complete(self) -> None:
        if not (self.parser.should_upgrade() and self._declines_upgrade()):
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not (self.parser.should_upgrade() and self._declines_upgrade()):
            super().on_message_complete()
