import os
import shutil

import pytest

from benchmarks.spark import cluster


@pytest.fixture(scope="module")
def java(unavailable):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        unavailable("Spark needs Java 17 or later, and there is no java here")


@pytest.fixture(scope="module")
def spark(java):
    with cluster(megabytes=1024) as session:
        yield session
