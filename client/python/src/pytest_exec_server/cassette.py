"""One test's cassette."""

import base64
import json
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from .control import Control


class CassetteWarning(pytest.PytestWarning):
    """Something that will not replay, or a part of a file that could not be read."""


@dataclass(frozen=True)
class Request:
    """A request as the code under test made it. Nothing in it is redacted."""

    method: str
    url: str
    headers: dict[str, str] = field(repr=False)
    """The names are in lower case, and the values of a repeated one are joined with commas."""
    body: bytes = field(repr=False)

    def json(self) -> Any:
        return json.loads(self.body)


class Cassette:
    """What the `cassette` fixture gives a test."""

    def __init__(self, control: Control, order: dict[str, Any]) -> None:
        inserted = control.ask("PUT", "/cassette", order)
        self.mode: str = inserted["mode"]
        """What it does in this run: `record`, `replay`, `extend` or `live`."""
        self.path: Path | None = inserted["file"] and Path(inserted["file"])
        """Its file, unless the mode is `live`."""
        self._control = control

    @property
    def requests(self) -> list[Request]:
        """The test's requests so far, in the order in which they began."""
        answer = self._control.ask("GET", "/cassette/requests")
        if answer["leftOut"] or any(item["truncated"] for item in answer["requests"]):
            message = "the requests are too large to be listed in full"
            warnings.warn(CassetteWarning(message), stacklevel=2)
        return [_read_request(item) for item in answer["requests"]]


def _read_request(item: dict[str, Any]) -> Request:
    headers: dict[str, str] = {}
    for header in item["headers"]:
        name, value = header["name"].lower(), header["value"]
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return Request(item["method"], item["url"], headers, base64.b64decode(item["bodyBase64"]))
