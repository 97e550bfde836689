import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from extractors.support.errors import InputError
from extractors.support.text_files import read_text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example("Ã©")
@example("a stray \0 byte")
@example('<meta charset="windows-1252"> é')
def test_unicode_is_never_misread(tmp_path, text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"):
        mark = "\ufeff" if "16" in encoding else ""
        (tmp_path / "a.txt").write_bytes(f"{mark}{text}\r\n".encode(encoding))
        assert read_text(tmp_path / "a.txt") == f"{text}\n"


@pytest.mark.parametrize(
    "text", ["", "é", "¿Qué? El niño añade azúcar.", "½ cup at 180°C ±5", "It\u2019s 5 €…"]
)
def test_windows_1252(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.txt") == text


@pytest.mark.parametrize("content", [bytes(range(256)), "No byte order mark".encode("utf-16-le")])
def test_what_is_not_text_is_refused(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.txt: is not text"):
        read_text(tmp_path / "a.txt")
