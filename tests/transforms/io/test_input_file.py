"""Reading files through layers of archives and compression."""

import bz2
import errno
import gzip
import lzma
import subprocess
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.image_fixtures import create_archive
from transforms.core.errors import ConversionError
from transforms.io.archives import list_members
from transforms.io.input_file import FileReference, InputFileReader, open_file, report_corruption

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress]


def list_archive(path):
    archive = FileReference(path.name, path.name, str(path))
    with open_file(archive) as stream:
        return list(list_members(archive, stream, "", lambda name: name.endswith(".txt")))


@given(
    st.dictionaries(st.sampled_from(["a.txt", "b", "é/c"]), st.binary(max_size=600), min_size=1),
    st.sampled_from([bytes, *COMPRESSORS]),
)
def test_nested_members_round_trip(tmp_path, contents_by_name, compress):
    with zipfile.ZipFile(tmp_path / "outer.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.tar", compress(create_archive("tar", contents_by_name)))
    with InputFileReader() as reader:
        actual = {file.name: reader.read(file) for file in list_archive(tmp_path / "outer.zip")}
    assert actual == {f"inner/{name}": content for name, content in contents_by_name.items()}


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_corrupt_compression_error_names_the_archive(tmp_path, compress):
    """For bzip2, this checks the assumption that it raises an OSError without an errno."""
    data = bytearray(compress(create_archive("tar", {"a.jpg": bytes(range(256))})))
    data[20:40] = bytes(20)
    (tmp_path / "a.tar").write_bytes(data)
    with pytest.raises(ConversionError, match=r"a\.tar: the archive is truncated or corrupt"):
        list_archive(tmp_path / "a.tar")


def test_storage_error_is_not_reported_as_corruption():
    with pytest.raises(OSError, match="request failed"), report_corruption("a.tar"):
        raise OSError(errno.EIO, "The request failed", "a.tar")


@pytest.mark.parametrize("tar_format", ["gnu", "posix"])
def test_sparse_tar_member_is_an_error(tmp_path, tar_format):
    with open(tmp_path / "a.npy", "wb") as file:
        file.seek(1 << 20)
        file.write(b"end")
    command = ["tar", "--sparse", f"--format={tar_format}", "-cf", "a.tar", "a.npy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    with pytest.raises(ConversionError, match=r"a\.tar:a\.npy is stored as a sparse file"):
        list_archive(tmp_path / "a.tar")
