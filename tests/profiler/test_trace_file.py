import tracemalloc

import numpy as np
import pytest

from systemorph.sim.profiler import trace_file
from systemorph.sim.profiler.trace_file import TraceFile
from systemorph.sw.errors import InputError
from tests.profiler.reference import BRANCH, CALL, RESUME


def read(content, folder, **options):
    path = folder / "trace.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return np.concatenate(list(TraceFile(path, **options).batches()))


@pytest.mark.parametrize(
    "text",
    [
        "0x1a0,0x100\n0x108,0x200,call\n",
        "# systemorph trace 1\n416,256,branch\n264,512,call",
        "\ufeffSource,Target,Kind\r\n0X1A0,0x100,Branch\r\n\r\n,,\r\n0x108,0x200,CALL\r\n",
        "Trace of run 3\n\nkind;to;from\n;0x100;0x1a0\ncall;0x200;0x108\n",
        "# a comment\nBIA\tBTA\tkind\tnote\n0x1a0\t0x100\t\tx\n# another\n0x108\t0x200\tcall\ty\n",
        '"source address", "target address", "kind"\n"0x1a0", "0x100"\n 0x108 , 0x200 , call\n',
        "Trace from reset to exit\n0x1a0,0x100\n0x108,0x200,call\n",
        "Rows,2\nsource,target,kind\n416.0,256.0,\n264.0,512.0,call\n",
        "# target source kind\n0x100,0x1a0\n0x200,0x108,call\n",
        "symbol kind target pc\nmain branch 0x100 0x1a0\nmain call 0x200 0x108\n",
        "0x1a0   0x100\r0x108   0x200 call\r",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, tmp_path):
    branches = read(text, tmp_path)[["source", "target", "kind"]].tolist()
    assert branches == [(0, 0x1A0, RESUME), (0x1A0, 0x100, BRANCH), (0x108, 0x200, CALL)]


def test_bare_hexadecimal_and_cycles_are_read(tmp_path):
    events = read("cycle,source,target\n7,abc,10\n9,0x20,00f0\n", tmp_path, hexadecimal=True)
    assert events[1:].tolist() == [(7, 0xABC, 0x10, BRANCH), (9, 0x20, 0xF0, BRANCH)]
    assert read("abc,def\n1,2\n", tmp_path, hexadecimal=True)["target"].tolist()[1:] == [0xDEF, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no branches"),
        ("source,target\n", "holds no branches"),
        ("source,count\n1,2\n", "line 1: each row"),
        ("when,where,whither\n1,2,3\n", "line 2: the kind '3'"),
        ("1,2\n3\n", "line 2: the target is missing"),
        ("1,2\n\n80a0,8000\n", "line 3: .* use --hex"),
        ("1,2\n1.5,2\n", "line 2: the source '1.5' is not an address"),
        ("1,0x100000000\n", "outside the profiler's 32-bit"),
        ("1,2\n#VALUE!,4\n", "line 2: the source '#VALUE!'"),
        ("n/a,2\n3,4\n", "line 1: an address is missing or bad"),
        ("1,\n3,4\n", "line 1: an address is missing or bad"),
        ("# systemorph trace 2\n1,2\n", "version 2, and this systemorph reads version 1"),
        ("1,-2\n", "outside"),
        ("1,2,jump\n", "the kind 'jump' is not one of"),
        ("cycle,source,target\n5,1,2\n4,1,2\n", "line 3: the cycle '4'"),
        ("1," + "2" * 20_000, "over 10,000 characters"),
        ("1,2\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_line_and_its_cause(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(content, tmp_path)


def test_memory_does_not_grow_with_the_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_file, "BATCH_ROWS", 500)

    def peak(rows):
        (tmp_path / "trace.csv").write_text("0x8010,0x8000\n" * rows)
        tracemalloc.start()
        try:
            assert sum(map(len, TraceFile(tmp_path / "trace.csv").batches())) == rows + 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < 1.5 * peak(2_000)
