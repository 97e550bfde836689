import json
import zlib

import pytest

from extractors.support.checksums import blank_checksum, checksum_of, is_damaged, owner_of, write_checksum


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "weights"
    path.write_text(f"header {blank_checksum('abc123')}, values")
    write_checksum(path)
    return path


def test_the_checksum_is_the_crc_of_the_other_bytes(path):
    expected = zlib.crc32(b"header paraground crc32  of abc123, values")
    assert (checksum_of(path), owner_of(path), is_damaged(path)) == (f"{expected:08x}", "abc123", False)


def test_a_change_to_any_byte_is_noticed(path):
    original = path.read_bytes()
    for position in range(len(original)):
        changed = bytearray(original)
        changed[position] ^= 1
        path.write_bytes(changed)
        assert is_damaged(path)


@pytest.mark.parametrize("content", [b"", b"\x89HDF\r\n\x1a\n", b'\x02\0\0\0\0\0\0\0{"'])
def test_a_file_without_a_checksum_is_damaged(path, content):
    path.write_bytes(content)
    assert (checksum_of(path), owner_of(path), is_damaged(path)) == ("", "", True)


def test_a_checkpoint_with_a_very_long_header_is_accepted(path):
    header = json.dumps({"history": "x" * 5_000_000, "seal": blank_checksum("")}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header)
    write_checksum(path)
    assert not is_damaged(path)
