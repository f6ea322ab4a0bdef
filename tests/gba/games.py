"""Small cartridges, and the game of examples/."""

import shutil
import subprocess

from tests.guests import ROOT, build_c

FRAME_CYCLES = 280_896
HEADER = """
#include <stdint.h>
asm(".pushsection .text.unlikely, \\"ax\\"; b _start; .space 188; .popsection"); /* the header */
#define REGISTER(offset) (*(volatile uint16_t *)(0x04000000 + (offset)))
#define VCOUNT REGISTER(6)
#define KEYS (~REGISTER(0x130) & 0x3FF)
#define BACKDROP (*(volatile uint16_t *)0x05000000)
#define AT(type, address) (*(volatile type *)(address))
#define BIOS(number) asm volatile("swi " #number " << 16" ::: "r0", "r1", "r2", "r3", "memory")
#define flag AT(int, 0x03000000)

static inline void say(unsigned value) { /* to mGBA's log */
    REGISTER(0xFFF780) = 0xC0DE;
    for (int n = 0; n < 3; n++)
        AT(char, 0x04FFF600 + n) = "0123456789abcdef"[value >> 8 - 4 * n & 15];
    REGISTER(0xFFF700) = 0x103;
}
static void on_interrupt(void) {
    unsigned causes = REGISTER(0x202);
    AT(uint16_t, 0x03FFFFF8) |= REGISTER(0x202) = causes;
    flag |= causes & 1;
}
static inline void enable_interrupts(unsigned causes) {
    AT(uintptr_t, 0x03FFFFFC) = (uintptr_t)on_interrupt;
    REGISTER(4) = causes << 3, REGISTER(0x200) = causes, REGISTER(0x208) = 1;
}
__attribute__((noipa)) void work(unsigned rounds) { /* 26 cycles each */
    asm volatile("1: subs %0, #1; bne 1b" : "+r"(rounds) :: "cc");
}
"""


def cartridge(body):
    source = f"{HEADER} void _start(void) {{ REGISTER(0) = 0; {body}; for (;;); }}"
    return build_c(source, "-nostdlib", "-Wl,-Ttext=0x08000000")


def image_of(elf, path):
    subprocess.run(["arm-none-eabi-objcopy", "-Obinary", elf, path], check=True)
    return path


def copy_of_the_game(folder):
    shutil.copytree(ROOT / "examples/gba", folder, dirs_exist_ok=True)
    subprocess.run(["make", "-s", "clean"], cwd=folder, check=True)
    return folder
