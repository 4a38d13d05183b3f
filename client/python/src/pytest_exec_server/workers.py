"""Giving each of pytest-xdist's workers a `run` of its own.

Only the workers collect tests. One that finds a cassette ends and says so, and the controller then
starts again, knowing that it must wrap them.
"""

import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import pytest

from . import launch

_FOLDER = "EXEC_SERVER_WORKERS_FOLDER"


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def ask_for_run(config: Any, folder: str) -> NoReturn:
    config.workeroutput[_FOLDER] = folder
    pytest.exit("its tests have cassettes")


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folder = os.environ.pop(_FOLDER, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        if self._folder is None:
            return
        words = launch.run_words(self._config, self._folder)
        for spec in specs:
            if not spec.popen:
                raise pytest.UsageError("cassettes need xdist's workers to be on this machine")
            spec.python = f"{shlex.join(words)} {spec.python or shlex.quote(sys.executable)}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # Workers that merely inherit one run would take each other's cassettes.
        node.workerinput["exec_server_has_own_run"] = self._folder is not None

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_testnodedown(self, node: Any) -> None:
        folder = getattr(node, "workeroutput", {}).get(_FOLDER)
        if folder is None:
            return
        if "EXEC_SERVER_CONTROL" in os.environ:
            raise pytest.UsageError(
                "each of xdist's workers needs a run of its own, so start pytest without "
                "`exec-server run`, and put that one's flags in the setting cassette_run_args"
            )
        launch.check_can_restart(self._config, folder)
        launch.restart(self._config, [], {_FOLDER: folder})
