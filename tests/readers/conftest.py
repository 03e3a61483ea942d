import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file, and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
