import random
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
# By the Zc specification, as binutils 2.40 lacks them. With Zcd, each is a C.FSDSP.
ZC_KINDS = {0xBE42: RETURN, 0xBCFE: RETURN, 0xA002: BRANCH, 0xA07E: BRANCH, 0xA082: CALL}
ZC_KINDS |= {0xA3FE: CALL, 0xB842: None, 0xBA42: None, 0xAC62: None}
NOP, JUMP, MRET = 0x13, 0x6F, 0x30200073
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
    """Those that are counted, as (start of the block, source, target, kind)."""
    script = [*clocks, *[retire(0, 0, 0, valid=0)] * 2], OUTPUTS
    counted, start = [], None
    for seen in run_part(play, script, RvfiAdapter, ProfilerConfig()):
        valid, source, target, kind = seen.values()
        if valid:
            counted += [(start, source, target, kind)] * (kind != RESUME)
            start = target
    return counted


def test_each_kind_of_instruction_gives_its_kind_of_event(tmp_path):
    cases = [(line, kind) for kind, lines in KINDS.items() for line in lines.split("; ")]
    words = assemble([line for line, _ in cases], tmp_path)
    kinds = [*zip(words, (kind for _, kind in cases), strict=True), *ZC_KINDS.items()]
    clocks, expected, pc = [], [], 0x8000_0000
    for word, kind in kinds:
        following = pc + (4 if word & 3 == 3 else 2)
        for target in (following, 0x40):
            clocks += [retire(0, 0, 0, valid=0), retire(NOP, pc - 4, pc), retire(word, pc, target)]
            if kind is not None and not (word in ZC_KINDS and target == following):
                expected.append((pc - 4, pc, target, kind))
    assert events(clocks) == expected


def test_traps_and_vectors_start_a_block_and_are_not_counted():
    assert events(
        [
            retire(JUMP, 0x50, 0x60, valid=0),
            retire(JUMP, 0x00, 0x100),
            retire(JUMP, 0x100, 0x121),
            retire(JUMP, 0x120, 0x999, trap=1),
            retire(NOP, 0x10, 0x14),
            retire(JUMP, 0x14, 0x200),
            retire(JUMP, 0x20, 0x300, intr=1),
            retire(JUMP, 0x300, 0x400),
            retire(NOP, 0x30, 0x34, intr=1),
            retire(JUMP, 0x34, 0x500),
        ]
    ) == [
        (0x100, 0x100, 0x120, BRANCH),
        (0x10, 0x14, 0x200, BRANCH),
        (0x300, 0x300, 0x400, BRANCH),
        (0x30, 0x34, 0x500, BRANCH),
    ]


def test_a_wrong_next_pc_on_a_trap_return_changes_nothing():
    """A loop is interrupted anywhere. Its core's port is right, stale, or stale and says so."""
    generator, clocks, expected = random.Random(1), [], []
    for port in ("right", "stale", "marked"):
        clocks.append(retire(NOP, 0xFC, 0x100, intr=1))
        start = 0xFC
        for pc in (0x100, 0x104, 0x108) * 30:
            if interrupted := generator.random() < 0.3:
                clocks.append(retire(NOP, 0x200, 0x204, intr=1))
                clocks += [retire(0, 0, 0, valid=0)] * generator.randrange(2)
                clocks.append(retire(NOP, 0x204, 0x208))
                clocks.append(retire(MRET, 0x208, pc if port == "right" else 0x20C))
                start = pc
            intr = int(interrupted and port == "marked")
            if pc == 0x108:
                clocks.append(retire(JUMP, pc, 0x100, intr=intr))
                expected.append((start, pc, 0x100, BRANCH))
                start = 0x100
            else:
                clocks.append(retire(NOP, pc, pc + 4, intr=intr))
    assert events(clocks) == expected
