"""JSON as editors save it."""

import pytest

from acdc_score.formats.json_files import read_json

TEXT = '{"run": "é"}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read(tmp_path, encoding):
    (tmp_path / "saved.json").write_text(TEXT, encoding)
    assert read_json(tmp_path / "saved.json") == {"run": "é"}


def test_another_encoding_is_named_as_the_cause(tmp_path):
    (tmp_path / "saved.json").write_text(TEXT, "cp1252")
    with pytest.raises(ValueError, match="it is not UTF-8"):
        read_json(tmp_path / "saved.json")
