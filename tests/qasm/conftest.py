import pytest


@pytest.fixture
def save_file(tmp_path):
    def save_text(text, encoding="utf-8"):
        (tmp_path / "f.qasm").write_bytes(text.encode(encoding))
        return tmp_path / "f.qasm"

    return save_text
