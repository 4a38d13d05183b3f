"""The client of $EXEC_SERVER_CONTROL."""

import json
import os
import socket
import threading
from contextlib import suppress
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
        self._lock = threading.Lock()
        self._connection: socket.socket | None = None
        self._identity: os.stat_result
        self._owner = os.getpid()

    def _forget_if_closed_by_test(self) -> None:
        """Its number may be another file's by now."""
        if self._connection:
            with suppress(OSError):
                if os.path.samestat(os.fstat(self._connection.fileno()), self._identity):
                    return
            self._connection.detach()
        self._connection = None

    def close(self) -> None:
        self._forget_if_closed_by_test()
        if self._connection:
            self._connection.close()
        self._connection = None

    def _exchange(self, request: bytes) -> bytes:
        """Returns the answer's body, or nothing if the connection has ended."""
        if self._connection is None:
            self._connection = _Socket()
            self._identity = os.fstat(self._connection.fileno())
            # Saving a large recording takes longer than a default that a test may have set.
            self._connection.settimeout(None)
            _connect(self._connection, self._address)
        self._connection.sendall(request)
        # http.client would take longer over the head than the server does over the answer.
        with self._connection.makefile("rb") as response:
            size = 0
            while line := response.readline().rstrip():
                name, _, value = line.partition(b":")
                size = int(value) if name == b"content-length" else size
            return response.read(size)

    def _send(self, request: bytes) -> bytes:
        if self._owner != os.getpid():
            self._lock, self._owner = threading.Lock(), os.getpid()
            self.close()
        with self._lock:
            self._forget_if_closed_by_test()
            answer = b""
            try:
                # The server closes a connection that has been idle, before it reads from it.
                if self._connection:
                    with suppress(ConnectionError):
                        answer = self._exchange(request)
                if not answer:
                    self.close()
                    answer = self._exchange(request)
            finally:
                # After an interrupt, the answer that is due would pass for the next one.
                if not answer:
                    self.close()
            return answer

    def ask(self, method: str, path: str, order: object = None) -> dict[str, Any]:
        body = b"" if order is None else json.dumps(order).encode()
        head = f"{method} {self._path}{path} HTTP/1.1\r\nhost: run\r\ncontent-length: {len(body)}"
        answer: dict[str, Any] = json.loads(self._send(f"{head}\r\n\r\n".encode() + body))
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
