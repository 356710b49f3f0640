"""Print the oldest series of each dependency that pyproject.toml allows, for pip to install."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["serve"]]:
    print(requirement.replace(">=", "==") + ".*")
