import pytest

from rulecraft.tables.formats import delimited, source
from rulecraft.tables.options import ReadOptions
from rulecraft.tables.reading import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it. Other keywords are `ReadOptions`."""

    def read_content(content, inputs=None, target=None, name="t.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), inputs, target)

    return read_content


@pytest.fixture
def batch_size(monkeypatch):
    """Make batches as small as a row or two."""

    def shrink(size):
        monkeypatch.setattr(delimited, "BYTES_PER_COLUMN", size)
        monkeypatch.setattr(source, "BATCH_CELLS", 16 * size)

    return shrink
