"""The client of $EXEC_SERVER_CONTROL."""

import json
import socket
from typing import Any
from urllib.parse import urlsplit

# Taken now, because tests and other plugins replace it to keep code off the network.
_Socket = socket.socket
_connect = socket.socket.connect


class ControlError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Control:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._address = (parts.hostname, parts.port)
        self._path = parts.path

    def ask(self, method: str, path: str, order: object = None) -> dict[str, Any]:
        body = b"" if order is None else json.dumps(order).encode()
        head = f"{method} {self._path}{path} HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n"
        with _Socket() as connection:
            # Saving a large recording takes longer than a default that a test may have set.
            connection.settimeout(None)
            _connect(connection, self._address)
            connection.sendall(head.encode() + body)
            with connection.makefile("rb") as response:
                # http.client would take longer over the head than the server does over the answer.
                answer: dict[str, Any] = json.loads(response.read().partition(b"\r\n\r\n")[2])
        if "error" in answer:
            raise ControlError(answer["status"], answer["error"])
        return answer

    def count_recorded_requests(self) -> int:
        if self.ask("GET", "/cassette")["file"] is None:
            return 0
        return len(self.ask("GET", "/cassette/requests")["requests"])

    def go_live(self) -> None:
        """Gives the network back to whatever runs outside a cassette."""
        try:
            self.ask("PUT", "/cassette", {"mode": "live"})
        except ControlError as error:
            # The run is held to replay, or we are a child of a test whose cassette is in.
            if error.status not in (403, 409):
                raise
