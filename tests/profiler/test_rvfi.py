import subprocess

from systemorph.rtl.profiler.config import ProfilerConfig
from systemorph.rtl.profiler.rvfi import RvfiAdapter
from tests.profiler.bench import play, run_part
from tests.profiler.reference import BRANCH, CALL, RESUME, RETURN

KINDS = {
    BRANCH: "beq a0,a1,.; bgeu t0,ra,.; jal x0,.; jal a0,.; jalr x0,0(a5); "
    "c.beqz a0,.; c.bnez s1,.; c.j .; c.jr a5",
    CALL: "jal ra,.; jal t0,.; jalr ra,0(a5); jalr ra,8(ra); c.jal .; c.jalr a5; c.jalr ra",
    RETURN: "jalr x0,0(ra); jalr x0,0(t0); c.jr ra; c.jr t0",
    None: "addi ra,ra,1; lui a0,0xfffff; sw ra,0(sp); auipc ra,0; ecall; mret; c.ebreak; "
    "c.mv ra,a0; c.add ra,a0; c.li a0,1; c.swsp ra,0(sp); c.lw a0,0(a1); c.sw a0,0(a1); c.nop",
}
NOP, JUMP = 0x13, 0x6F
OUTPUTS = ["tap__valid", "tap__source", "tap__target", "tap__kind"]


def assemble(lines, folder):
    """Each line's encoding, by GNU as, in a word of its own."""
    (folder / "code.s").write_text(
        "".join(
            f".option rvc\n{line}\n.half 0\n" if line[:2] == "c." else f".option norvc\n{line}\n"
            for line in lines
        )
    )
    for command in ("as -march=rv32ic -mno-relax code.s", "objcopy -O binary a.out code.bin"):
        subprocess.run(f"riscv64-unknown-elf-{command}".split(), cwd=folder, check=True)
    code = (folder / "code.bin").read_bytes()
    return [int.from_bytes(code[4 * n : 4 * n + 4], "little") for n in range(len(lines))]


def retire(word, pc, next_pc, valid=1, trap=0, intr=0):
    ports = {"valid": valid, "insn": word, "trap": trap, "intr": intr}
    ports |= {"pc_rdata": pc, "pc_wdata": next_pc}
    return {f"rvfi__{name}": value for name, value in ports.items()}


def events(clocks):
    script = [*clocks, retire(0, 0, 0, valid=0)], OUTPUTS
    seen = run_part(play, script, RvfiAdapter, ProfilerConfig())[1:]
    return [tuple(each.values())[1:] if each["tap__valid"] else None for each in seen]


def test_each_kind_of_instruction_gives_its_kind_of_event(tmp_path):
    cases = [(line, kind) for kind, lines in KINDS.items() for line in lines.split("; ")]
    words = assemble([line for line, _ in cases], tmp_path)
    clocks, expected = [retire(NOP, 0x80, 0x84)], [(0x80, 0x80, RESUME)]
    for (line, kind), word in zip(cases, words, strict=True):
        following = 0x8000_0002 if line[:2] == "c." else 0x8000_0004
        clocks += [retire(word, 0x8000_0000, following), retire(word, 0x8000_0000, 0x40)]
        expected.append(None if kind is None else (0x8000_0000, following, kind))
        expected.append((0x8000_0000, 0x40, RESUME if kind is None else kind))
    assert events(clocks) == expected


def test_traps_and_interrupts_start_a_block_and_are_not_counted():
    assert events(
        [
            retire(JUMP, 0x50, 0x60, valid=0),
            retire(JUMP, 0x00, 0x100),
            retire(JUMP, 0x100, 0x10, trap=1),
            retire(NOP, 0x10, 0x14, intr=1),
            retire(JUMP, 0x20, 0x300, intr=1),
        ]
    ) == [
        None,
        (0, 0x100, RESUME),
        (0x100, 0x10, RESUME),
        (0x10, 0x10, RESUME),
        (0x20, 0x300, RESUME),
    ]
