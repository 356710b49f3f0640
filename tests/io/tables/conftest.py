import pytest

from foldin.io.tables import delimited, distinct, frames, id_columns, numbers, times


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="ratings.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """Run a test twice, the second time with the code that large tables take."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "SMALL_BYTES", 0)
        monkeypatch.setattr(frames, "_SMALL_ROWS", 0)
        for module in (distinct, id_columns, numbers, times):
            monkeypatch.setattr(module, "FEW", 1)
