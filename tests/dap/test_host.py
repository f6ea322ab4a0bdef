"""The guest's surroundings: its heap, its arguments, and files that only it sees."""

import errno
import random

import pytest

from systemorph.cli.run import run_program
from systemorph.sim.dap import host_files
from systemorph.sim.dap.host_files import HostFolder, PrivateFolder, apply_changes
from systemorph.sim.dap.machine import Stop
from systemorph.sw.errors import InputError
from tests.dap.bare import assemble
from tests.guests import build_c

ALLOCATE = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words)
{
    for (int n = 2; n < count; n++)
        printf("[%s]", words[n]);
    char *volatile block = malloc(atoi(words[1]) << 10);
    return block ? block[(atoi(words[1]) << 10) - 1] = 0 : 1;
}
"""


@pytest.mark.parametrize(
    ("heap", "kilobytes", "status"),
    [(None, 17 << 10, 1), ("64 MB", 60 << 10, 0), ("64k", 40, 0), ("64k", 70, 1)],
)
def test_the_heap_has_the_size_that_is_asked_for(heap, kilobytes, status):
    assert run_program(build_c(ALLOCATE), heap=heap, arguments=[str(kilobytes)]).exit_code == status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heap": "lots"}, "not a size of heap"),
        ({"heap": "2G"}, "up to 1G"),
        ({"heap": "1M", "target": "gba"}, "what the data leaves of ewram"),
        ({"arguments": ["x" * 300]}, "has room for"),
        ({"arguments": ['it\'s "so"']}, "two kinds of quote"),
    ],
)
def test_what_a_guest_cannot_be_given(options, message):
    with pytest.raises(InputError, match=message):
        run_program(build_c(ALLOCATE), **options)


def test_arguments_arrive_whole():
    words = ["two words", "", '"quoted"', "it's", "-é"]
    result = run_program(build_c(ALLOCATE), arguments=["1", *words])
    assert result.stdout == "".join(f"[{word}]" for word in words)


@pytest.mark.parametrize("operation", [5, 6], ids=["SYS_WRITE", "SYS_READ"])
def test_a_failed_transfer_gives_the_bytes_left_over(operation):
    machine = assemble(
        f"""mov r0, #{operation}; adr r1, 1f; svc 0x123456; mov r4, r0
        mov r0, #0x13; svc 0x123456; mov r5, r0; exit; 1: .word 9, 1b, 12"""
    )
    assert machine.run() is Stop.EXITED
    assert machine.registers[4:6] == [12, 9]  # and EBADF


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def act(folder, seed):
    """What each of some random operations gives, or its errno."""
    rng, files, results = random.Random(seed), [], []
    names = ["old", "new", "other", "folder", "missing/file", "../outside"]
    for _ in range(60):
        file, name = rng.choice(files or [None]), rng.choice(names)
        mode = rng.choice(["rb", "r+b", "wb", "w+b", "ab", "a+b"])
        number, choice = rng.randrange(1, 12), rng.randrange(8 if file else 4)
        try:
            if choice < 2:
                files.append(folder.open(name, mode))
            elif choice == 2:
                folder.remove(name)
            elif choice == 3:
                folder.rename(rng.choice(names[:3]), name)
            elif choice < 6:
                results.append(file.write(rng.randbytes(number)))
            else:
                results.append(file.read(number) if choice == 6 else file.seek(number))
        except OSError as error:
            results.append(error.errno or errno.EBADF)
    for file in files:
        file.close()
    return results


@pytest.mark.parametrize("seed", range(20))
def test_private_files_behave_as_the_systems_do_and_change_nothing_until_applied(seed, tmp_path):
    for root in (real := tmp_path / "real"), (private := tmp_path / "private"):
        (root / "folder").mkdir(parents=True)
        (root / "old").write_text("what was there")
    view = PrivateFolder(private)
    assert act(view, seed) == act(HostFolder(real), seed)
    assert contents(private) == {"old": b"what was there"}
    apply_changes(private, view.changes())
    assert contents(private) == contents(real)


def test_private_files_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(host_files, "MAX_PRIVATE_BYTES", 1 << 20)
    file = PrivateFolder(tmp_path).open("sparse", "wb")
    file.seek(1 << 31)
    with pytest.raises(InputError, match="more than 1 MB"):
        file.write(b"!")
