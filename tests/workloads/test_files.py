"""Files that cannot be read, limits, and how the cost grows."""

import gzip
import os
import tracemalloc

import pytest

from gpasim import InputError, load_workload
from gpasim.workloads import _builder, _source, _table

TABLE = b"name,ms\na,1\nb,2\nc,3\n"


def test_paths_that_are_no_file(tmp_path):
    for path, message in [(tmp_path / "gone", "No such file"), (tmp_path, "folder"), (3, "path")]:
        with pytest.raises(InputError, match=message):
            load_workload(path)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")  # noqa: PTH112
def test_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(TABLE))
    os.close(writing)
    try:
        assert len(load_workload(f"/dev/fd/{reading}")) == 3
    finally:
        os.close(reading)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"PK\x03\x04....", "save the sheet as CSV"),
        (b"SQLite format 3\0", "--output-format csv"),
        (b"SQLite format 3\0..rocpd_kernel_dispatch", r"a rocpd .*`rocpd convert -i \S+capture "),
        (b"SQLite format 3\0..CUPTI_ACTIVITY_KIND_KERNEL", "nsys stats --report cuda_gpu_trace"),
        (b"\n\xa1\x08\x12\x09/host:CPU", "XPlane.*trace.json.gz"),
        (bytes(range(256)) * 4, "not text"),
        (bytes(1000), "not text"),
        (gzip.compress(TABLE, mtime=0)[:-9], "damaged or cut short"),
        (TABLE + b"x" * (2**20 + 1), "line 5: this line is longer"),
    ],
    ids=range(10),
)
def test_files_of_other_kinds(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_file_that_is_too_large_is_refused_unread(tmp_path):
    with (path := tmp_path / "large").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(InputError, match="limit of 2,048 MiB"):
        load_workload(path)


def test_a_small_file_that_unzips_without_end(load):
    with pytest.raises(InputError, match="unzipped, it passes 128 MiB"):
        load(gzip.compress(b" " * 2**24) * 12)


@pytest.mark.parametrize(
    ("module", "name", "message"),
    [
        (_table, "MOST_LINES", "may have 2 lines"),
        (_builder, "MOST_PIECES", "line 4: the limit is 2 pieces"),
        (_source, "MOST_BYTES", "larger than the limit"),
    ],
)
def test_limits(load, monkeypatch, module, name, message):
    monkeypatch.setattr(module, name, 2)
    with pytest.raises(InputError, match=message):
        load(TABLE)


def test_the_hosts_spans_take_no_memory(load):
    kernel = '{"ph": "X", "cat": "kernel", "ts": 1, "dur": 1}'
    span = '{"ph": "X", "cat": "cpu_op", "name": "%s"},\n' % ("x" * 2000)

    def peak(count):
        content = f"[{span * count}{kernel}]".encode()
        tracemalloc.start()
        try:
            assert load(content).skipped[0].count == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(15_000) < 1.5 * peak(1_500)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["€", "ÿ", "«Größe»", "ÀÉÎÕÜ", "naïve\N{EN DASH}µs™"])
def test_a_short_file_with_odd_names_is_decoded_right(load, encoding, name):
    for end in ("", "\n"):  # an even length could be UTF-16
        workload = load(f"name,ms\n{name},23{end}".encode(encoding))
        assert workload[0].name == name
        assert any("Windows-1252" in note for note in workload.notes) == (encoding == "cp1252")


def test_a_file_of_a_few_bytes(load):
    assert load("écran,2\n".encode("cp1252"), unit="ms")[0].name == "écran"


def test_a_name_that_cannot_be_decoded_is_not_changed_in_silence(load, monkeypatch):
    monkeypatch.setattr(_source, "_CHUNK", 64)
    workload = load(f"name,ms\n{'a' * 70},1\nécran,2\n".encode("cp1252"))
    assert workload[1].name == "\N{REPLACEMENT CHARACTER}cran"
    assert "Save the file as UTF-8" in workload.notes[-1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("before", [*range(45, 52), 53, 115])
def test_a_first_accent_far_down_or_across_two_reads(load, monkeypatch, encoding, before):
    monkeypatch.setattr(_source, "_CHUNK", 64)
    assert load(f"name,ms\n{'a' * before},1\né影🙂,2\n".encode(encoding))[1].name == "é影🙂"


def test_a_start_that_ends_in_half_of_the_first_accent_gives_a_note(load, monkeypatch):
    monkeypatch.setattr(_source, "_CHUNK", 64)
    assert "Windows-1252" in load(f"name,ms\n{'a' * 52},1\né,2\n".encode()).notes[0]


def test_a_small_file_that_unzips_to_endless_events(load, monkeypatch):
    monkeypatch.setattr(_source, "MOST_REPEATS", 1000)
    content = b"[" + b"{}," * 500_000 + b"]"
    with pytest.raises(InputError, match="may hold 1,000 events"):
        load(gzip.compress(content))
