"""Starting pytest again, under `exec-server run`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

import pytest

NO_ISOLATION = "--cassette-no-isolation"

# As the user gave it, before plugins and conftest.py changed it.
_ENVIRONMENT = dict(os.environ)
_RESTART = pytest.StashKey[tuple[list[str], dict[str, str]]]()


def changed_variables() -> dict[str, str]:
    """Such as the keys that a conftest.py has loaded from .env."""
    return {
        name: value
        for name, value in os.environ.items()
        if _ENVIRONMENT.get(name) != value and (name + value).isprintable()
    }


def find_program() -> str:
    bundled = Path(__file__).parent / "program/bin/exec-server"
    wanted = os.environ.get("EXEC_SERVER_PROGRAM") or (
        str(bundled) if bundled.exists() else "exec-server"
    )
    program = shutil.which(wanted)
    if program is None:
        raise pytest.UsageError(
            f"cassettes need {wanted}, and there is no such program. "
            "Put it on PATH, or set EXEC_SERVER_PROGRAM."
        )
    return os.path.abspath(program)


def run_words(config: pytest.Config, folder: str) -> list[str]:
    """The words of `exec-server run` that come before a command."""
    flags: list[str] = list(config.getini("cassette_run_args"))
    if _is_isolated(config):
        ports = [*config.getini("cassette_forward"), *config.getoption("cassette_forward")]
        flags += [f"--forward={port}" for port in ports]
    else:
        flags.append("--no-isolation")
    # We report what concerns a test with that test.
    if not any(flag.startswith("--log-level") for flag in flags):
        flags.append("--log-level=error")
    return [find_program(), "run", f"--cassettes={folder}", *flags, "--"]


def _is_isolated(config: pytest.Config) -> bool:
    return not (config.getoption("cassette_no_isolation") or config.getini("cassette_no_isolation"))


def check_can_restart(config: pytest.Config, folder: str) -> None:
    """Raises UsageError, which says what to do."""
    if sys.argv[0] in ("", "-") or hasattr(sys, "ps1"):
        raise pytest.UsageError(
            "cassettes must start this Python process again, which an interactive one cannot "
            "survive. Run pytest as a command."
        )
    words = [*run_words(config, folder), "true"]
    trial = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if trial.returncode == 0:
        return
    advice = (
        f"\nWith {NO_ISOLATION}, pytest uses the proxy variables alone. "
        "A client that ignores them then reaches the real network."
    )
    is_about_flags = not _is_isolated(config) or "--no-isolation" not in trial.stderr
    cause = trial.stderr.strip() + ("" if is_about_flags else advice)
    raise pytest.UsageError(f"cassettes cannot start:\n{cause}")


def restart(config: pytest.Config, prefix: list[str], variables: dict[str, str]) -> NoReturn:
    """Ends this session quietly, so that what it has started is cleaned up, and then restarts."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is not None:
        if config.getoption("verbose") >= 0:
            reporter.write_line("\nSome tests have cassettes, so pytest starts again.")
        config.pluginmanager.unregister(reporter)
    # The same command, so that a wrapper such as `coverage run` is kept.
    config.stash[_RESTART] = [*prefix, sys.executable, *sys.orig_argv[1:]], variables
    pytest.exit("starting again")


def restart_if_due(config: pytest.Config) -> None:
    if _RESTART not in config.stash:
        return
    words, variables = config.stash[_RESTART]
    sys.stdout.flush()
    sys.stderr.flush()
    os.chdir(_first_folder(config))
    os.execve(words[0], words, {**_ENVIRONMENT, **variables})


def _first_folder(config: pytest.Config) -> str:
    """A script that calls pytest.main() may have left it."""
    script: str = getattr(sys.modules["__main__"], "__file__", "")
    if sys.argv[0] in sys.orig_argv and script.endswith(os.sep + sys.argv[0]):
        return script.removesuffix(sys.argv[0])
    return str(config.invocation_params.dir)
