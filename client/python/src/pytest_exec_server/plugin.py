"""The options, hooks and fixtures that pytest sees."""

import os
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from . import launch, marks, workers
from .cassette import Cassette, CassetteWarning
from .control import Control, ControlError


@dataclass
class _Run:
    control: Control
    folder: Path


@dataclass
class _Progress:
    """Of a test that has a cassette."""

    control: Control
    reported_misses: int = 0
    has_run: bool = False
    has_failed: bool = False
    is_in: bool = True
    undo: Callable[[], object] | None = None

    def take_new(self, misses: list[str]) -> list[str]:
        new, self.reported_misses = misses[self.reported_misses :], len(misses)
        return new

    def new_misses(self) -> str:
        return "\n".join(self.take_new(self.control.ask("GET", "/cassette")["misses"]))


_RUN = pytest.StashKey[_Run]()
_PROGRESS = pytest.StashKey[_Progress]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("cassette", "cassettes of exec-server")
    # pytest does not start if two plugins have one option, and a suite may be halfway from vcrpy.
    is_taken = find_spec("pytest_recording") and not pluginmanager.is_blocked("recording")
    group.addoption(
        "--cassette-mode",
        *([] if is_taken else ["--record-mode"]),
        choices=("auto", "record", "replay", "extend", "live"),
        help="The mode of each cassette whose mark names none (default: auto).",
    )
    forward = "Ports of this machine's localhost that tests may reach, as for a database."
    group.addoption("--cassette-forward", metavar="PORT", action="append", default=[], help=forward)
    parser.addini("cassette_forward", forward, type="args")
    no_isolation = "Use only the proxy variables, which a client can ignore."
    group.addoption(launch.NO_ISOLATION, action="store_true", help=no_isolation)
    parser.addini("cassette_no_isolation", no_isolation, type="bool", default=False)
    parser.addini("cassette_run_args", "More flags for `exec-server run`.", type="args")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # This early, because importing a conftest.py may use the network.
    _join_run(early_config)


def _join_run(config: pytest.Config) -> None:
    url = os.environ.get("EXEC_SERVER_CONTROL")
    if url and _RUN not in config.stash:
        control = Control(url)
        config.add_cleanup(control.close)
        control.go_live()
        config.stash[_RUN] = _Run(control, Path(control.ask("GET", "/cassette")["folder"]))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    yield
    launch.restart_if_due(config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "cassette(**options): record and replay the test's network")
    _join_run(config)
    if not workers.is_worker(config):
        config.pluginmanager.register(workers.Controller(config))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    workerinput = getattr(config, "workerinput", {})
    has_run = _RUN in config.stash and workerinput.get("exec_server_has_own_run", True)
    if has_run or config.getoption("collectonly"):
        return
    folders = {marks.folder_of(item) for item in session.items if marks.has_cassette(item)}
    if not folders:
        return
    folder = os.path.commonpath(folders)
    if workers.is_worker(config):
        workers.ask_for_run(config, folder)
    launch.check_can_restart(config, folder)
    launch.restart(config, launch.run_words(config, folder), {})


@pytest.fixture
def cassette(_exec_server_cassette: Cassette) -> Cassette:
    """The test's cassette. Asking for it is as good as the mark."""
    return _exec_server_cassette


@pytest.fixture(autouse=True)
def _exec_server_cassette_first(request: pytest.FixtureRequest) -> None:
    # What the test's other fixtures ask belongs in its cassette too.
    if marks.has_cassette(request.node):
        request.getfixturevalue(marks.FIXTURE)


@pytest.fixture
def _exec_server_cassette(request: pytest.FixtureRequest) -> Iterator[Cassette]:
    item: pytest.Item = request.node
    run = request.config.stash.get(_RUN, None)
    if run is None:
        pytest.fail("this test needs @pytest.mark.cassette to have a cassette", pytrace=False)
    arguments = marks.read_marks(item)
    inserted = _insert(run, item, arguments)
    progress = item.stash[_PROGRESS] = _Progress(run.control)
    yield inserted
    progress.is_in = False
    has_passed = progress.has_run and not progress.has_failed
    # Whether the test's other fixtures have ended well is known only later.
    if has_passed and inserted.path and inserted.mode != "replay":
        progress.undo = _keep(inserted.path)
    outcome = _eject(run, saves=has_passed)
    # The exit status of an xdist worker's run goes unheard.
    is_strict = "--fail-on-unused" in request.config.getini("cassette_run_args")
    problems = progress.take_new(outcome["misses"])
    if has_passed and (is_strict or arguments.get("fail_on_unused")):
        problems += [f"unused {entry}" for entry in outcome["unused"]]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
    for message in outcome["warnings"]:
        warnings.warn(CassetteWarning(message), stacklevel=1)


def _keep(path: Path) -> Callable[[], object]:
    """Returns what puts the file back as it is now."""
    if not path.exists():
        return lambda: path.unlink(missing_ok=True)
    content = path.read_bytes()
    return lambda: path.write_bytes(content)


def _insert(run: _Run, item: pytest.Item, arguments: dict[str, Any]) -> Cassette:
    stem = marks.stem_of(item)
    if not stem.is_relative_to(run.folder):
        pytest.fail(f"{stem}.har is not in {run.folder}, the folder of --cassettes", pytrace=False)
    order = {
        "name": str(stem.relative_to(run.folder)),
        "mode": item.config.getoption("cassette_mode"),
        "environment": launch.changed_variables(),
        **marks.options_for_server(arguments),
    }
    if item.config.getoption("cassette_mode") == "replay":
        order["mode"] = "replay"
    try:
        return Cassette(run.control, order)
    except ControlError as error:
        message = str(error)
    pytest.fail(message, pytrace=False)


def _eject(run: _Run, *, saves: bool) -> dict[str, Any]:
    try:
        return run.control.ask("DELETE", "/cassette" if saves else "/cassette?save=false")
    except ControlError as error:
        message = str(error)
    finally:
        run.control.go_live()
    pytest.fail(message, pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Iterator[None]:
    run = request.config.stash.get(_RUN, None)
    if run is None or fixturedef.scope == "function":
        yield
        return
    before = run.control.count_recorded_requests()
    yield
    if run.control.count_recorded_requests() > before:
        message = (
            f"the requests of the {fixturedef.scope} fixture {fixturedef.argname} went into one "
            "test's cassette, so other tests will not replay alone. Name it as an argument."
        )
        warnings.warn(CassetteWarning(message), stacklevel=1)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    progress = item.stash.get(_PROGRESS, None)
    if progress is None:
        return
    if report.when == "teardown":
        if report.failed and progress.undo:
            progress.undo()
        del item.stash[_PROGRESS]
        return
    # Those of a set-up that has passed are found after the call.
    is_due = progress.is_in and (report.when == "call" or not report.passed)
    misses = progress.new_misses() if is_due else ""
    if misses and report.failed:
        report.sections.append(("cassette", misses))
    elif misses:
        # Even if the test has turned the error into a skip, or is expected to fail.
        report.outcome, report.longrepr = "failed", misses
        vars(report).pop("wasxfail", None)
    # A failure that is expected is how that test goes, and is worth replaying.
    gave_up = call.excinfo is not None and call.excinfo.errisinstance(pytest.xfail.Exception)
    if report.when == "call" and (report.passed or (hasattr(report, "wasxfail") and not gave_up)):
        progress.has_run = True
    progress.has_failed |= report.failed
