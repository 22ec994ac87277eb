"""Tells hatchling where in the wheel the staged files go."""

import os
from pathlib import Path
from typing import Any, Dict

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLACES = {
    "tree/bin": "xtrace/_native/bin",
    "tree/lib": "xtrace/_native/lib",
    "tree/include": "xtrace/_native/include",
    "tree/share": "{}.data/data/share",
    "scripts": "{}.data/scripts",
    "notices": "{}.dist-info/licenses/bundled",
}


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: Dict[str, Any]) -> None:
        stage = Path(os.environ["XTRACE_STAGE"])
        # The runtime is built without Python's headers, so one wheel fits every release.
        build_data["tag"] = f"py3-none-linux_{os.environ['XTRACE_CPU']}"
        build_data["pure_python"] = False
        for folder, place in PLACES.items():
            if (stage / folder).exists():
                place = place.format(f"xtrace-{self.metadata.version}")
                build_data["force_include"][str(stage / folder)] = place
