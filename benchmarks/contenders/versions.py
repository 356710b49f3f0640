"""What a process runs on."""

import platform
from importlib.metadata import version


def versions(*packages: str) -> str:
    named = (f"{name} {version(name)}" for name in packages)
    return ", ".join([f"Python {platform.python_version()}", *named])
