"""Makes the wheel one for Linux when scripts/package has put the program into the package."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformTag(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if Path(self.root, "src/pytest_exec_server/program").is_dir():
            build_data.update(pure_python=False, tag="py3-none-manylinux_2_28_x86_64")
