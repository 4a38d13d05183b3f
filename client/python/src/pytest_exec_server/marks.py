"""What a test's name and marks say of its cassette."""

import hashlib
import re
from pathlib import Path
from typing import Any

import pytest

# Each argument of the mark that goes to the server, and its name there.
_OPTIONS = {
    name: name
    for name in ("mode", "match", "ignore", "mask", "redact", "keep", "repeat", "timing", "stable")
} | {"redact_pattern": "redactPattern"}
_LONGEST_NAME = 150

# The `cassette` fixture asks for this one. A suite may have its own fixture of the shorter name.
FIXTURE = "_exec_server_cassette"


def has_cassette(item: pytest.Item) -> bool:
    is_marked = item.get_closest_marker("cassette") is not None
    return is_marked or FIXTURE in getattr(item, "fixturenames", ())


def read_marks(item: pytest.Item) -> dict[str, Any]:
    """The arguments of all its marks. A function's go before its class's and its module's."""
    arguments: dict[str, Any] = {}
    for mark in reversed(list(item.iter_markers("cassette"))):
        unknown = mark.kwargs.keys() - _OPTIONS.keys() - {"fail_on_unused"}
        if unknown or mark.args:
            known = ", ".join([*_OPTIONS, "fail_on_unused"])
            wrong = min(unknown) if unknown else repr(mark.args[0])
            pytest.fail(f"the cassette mark takes only {known}, not {wrong}", pytrace=False)
        arguments.update(mark.kwargs)
    return arguments


def options_for_server(arguments: dict[str, Any]) -> dict[str, Any]:
    return {_OPTIONS[name]: value for name, value in arguments.items() if name in _OPTIONS}


def folder_of(item: pytest.Item) -> Path:
    return item.path.parent.resolve()


def stem_of(item: pytest.Item) -> Path:
    """The path of its file, without `.har`."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, item.name])
    # Other systems refuse some characters, and no two tests may share a file.
    safe = re.sub(r"[^A-Za-z0-9_.,=+@\[\]-]", "_", name)[:_LONGEST_NAME]
    if safe != name:
        safe += "-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return folder_of(item) / "cassettes" / item.path.stem / safe
