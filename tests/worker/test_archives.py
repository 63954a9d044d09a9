"""Folders as archives."""

import contextlib
import io
import os
import stat
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure_worker._archives import BadFolderError, pack, remove, unpack
from perdure_worker._user_files import as_one_file


def packed(folder):
    pack(folder, (archive := io.BytesIO()).write)
    return archive.getvalue()


def described(folder):
    def facts(path):
        own = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None  # noqa: PTH115
        return stat.filemode(own.st_mode), content, own.st_nlink if stat.S_ISREG(own.st_mode) else 0

    return {str(path.relative_to(folder)): facts(path) for path in [folder, *folder.rglob("*")]}


def archive_of(*entries):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as writer:
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode, entry.size = kind, target, 0o4777, 3 * (kind == tarfile.REGTYPE)
            writer.addfile(entry, io.BytesIO(b"bad"))
    return io.BytesIO(archive.getvalue())


@pytest.fixture
def folder(tmp_path):
    (root := tmp_path / "from").mkdir(0o750)
    for name in ("empty", "locked", "deep/" + "long-name-" * 20):
        (root / name).mkdir(parents=True)
    for name, content in (
        ("tool", b"#!/bin/sh"),
        ("locked/größe\n", os.urandom(3_000_000)),
        (os.fsdecode(b"\xff"), b""),
    ):
        (root / name).write_bytes(content)
    (root / "tool").chmod(0o711)
    (root / "locked").chmod(0o500)
    (root / "same").hardlink_to(root / "tool")
    for name, target in (("near", "./deep/../tool"), ("far", "/etc"), ("broken", "nowhere")):
        os.symlink(target, root / name)  # noqa: PTH211
    return root


def test_a_folder_keeps_its_modes_links_and_empty_folders(folder, tmp_path):
    for _ in range(2):
        unpack(io.BytesIO(packed(folder)).read, tmp_path / "to")
        assert described(tmp_path / "to") == described(folder)
    remove(tmp_path / "to")
    assert [each.name for each in tmp_path.iterdir()] == ["from"]


def test_a_copy_made_at_another_time_gives_the_same_bytes_which_tar_can_read(folder, tmp_path):
    unpack(io.BytesIO(archive := packed(folder)).read, tmp_path / "to")
    os.utime(tmp_path / "to" / "tool", (1, 1))
    assert packed(tmp_path / "to") == archive
    with tarfile.open(fileobj=io.BytesIO(archive)) as read:
        assert read.extractfile("same").read() == b"#!/bin/sh"


def test_what_cannot_be_kept_is_named(folder):
    os.mkfifo(folder / "deep" / "pipe")
    with pytest.raises(BadFolderError, match='"deep/pipe" in it'):
        packed(folder)


@pytest.mark.parametrize("content", [b"", b"same", b"and longer"])
def test_a_file_that_changes_while_it_is_packed_is_named(tmp_path, content):
    (file := tmp_path / "rows").write_bytes(b"rows")
    os.utime(file, (1, 1))
    with pytest.raises(OSError, match=r"changed while it was read.*rows"):
        pack(tmp_path, lambda piece: piece.startswith(b"rows") and file.write_bytes(content))


@pytest.mark.parametrize("breaks_the_request", [False, True])
def test_a_file_that_changes_while_a_user_uploads_it_is_named(tmp_path, breaks_the_request):
    def send():
        file.write_bytes(b"more rows")
        if breaks_the_request:
            raise RuntimeError("more data than Content-Length")

    (file := tmp_path / "rows").write_bytes(b"rows")
    with pytest.raises(OSError, match="changed while it was read"), as_one_file(file):
        send()


@pytest.mark.parametrize("size", [0, 100, 512, 5_000, 2_000_000])
def test_an_archive_that_is_cut_short_is_refused(folder, tmp_path, size):
    with pytest.raises(BadFolderError):
        unpack(io.BytesIO(packed(folder)[:size]).read, tmp_path / "to")


NAMES = st.sampled_from(
    ["a", "b", "a/b", "a/kept", "b/kept", "a/b/kept", ".", "", "..", "../out/kept", "a/../../out/new"]
)
TARGETS = st.sampled_from(["../out", "../out/kept", "../../out", "..", "a", "a/kept", "b", "OUT", "OUT/kept"])
KINDS = st.sampled_from(
    [tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.CHRTYPE]
)


@given(st.lists(st.tuples(NAMES | st.just("OUT/new"), KINDS, TARGETS), max_size=5))
def test_unpacking_changes_nothing_outside_its_target(tmp_path_factory, entries):
    (outside := (root := tmp_path_factory.mktemp("unpack")) / "out").mkdir(0o700)
    (outside / "kept").write_text("as it was")
    before = described(outside)
    entries = [(name.replace("OUT", str(outside)), kind, to.replace("OUT", str(outside))) for name, kind, to in entries]
    with contextlib.suppress(BadFolderError):
        unpack(archive_of(*entries).read, root / "to")
    assert (described(outside), sorted(each.name for each in root.iterdir())) == (before, ["out", "to"])


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.DIRTYPE])
def test_a_link_that_leads_out_is_replaced_and_not_followed(tmp_path, kind):
    (tmp_path / "out").mkdir()
    unpack(archive_of(("a", tarfile.SYMTYPE, "../out"), ("a/new", kind, "")).read, tmp_path / "to")
    assert (list((tmp_path / "out").iterdir()), stat.S_IMODE((tmp_path / "to/a/new").stat().st_mode)) == ([], 0o777)
