"""A small project as firmware people write one: make, an archive, C++, assembly and a script."""

from pathlib import Path

from systemorph.sw.toolchain.elf import read_elf

FILES = {
    "Makefile": """
CFLAGS = -O2 -mcpu=arm7tdmi -mthumb -Wall -MMD -MP
game.elf: start.o main.o sound.o lib/libmix.a
\t$(LINK) start.o main.o sound.o lib/libmix.a -T game.ld -o $@
LINK = arm-none-eabi-ld
sound.o: sound.cpp
\tarm-none-eabi-g++ $(CFLAGS) -fno-exceptions -c $< -o $@
start.o: start.s
\tarm-none-eabi-as -mcpu=arm7tdmi $< -o $@
lib/libmix.a: lib/main.o
\tarm-none-eabi-ar rcs $@ $^
lib/main.o: lib/main.c
\tcd lib && $(CC) $(CFLAGS) -c main.c
-include main.d
""",
    "game.ld": """
MEMORY { rom : ORIGIN = 0x08000000, LENGTH = 32K  fast : ORIGIN = 0x03000000, LENGTH = 32K }
SECTIONS {
    .text : { *(.start) *(.text*) *(.rodata*) . = ALIGN(4); } > rom
    .fast : { first = .; *(.ramfunc) *(.data*) . = ALIGN(4); last = .; } > fast AT> rom
    image = LOADADDR(.fast);
}
""",
    "start.s": """
    .section .start, "ax"
    .global _start
    .type _start, %function
_start: ldr r0, =first; ldr r1, =last; ldr r2, =image
1:  cmp r0, r1; ldrlo r3, [r2], #4; strlo r3, [r0], #4; blo 1b
    ldr sp, =0x03007f00
    ldr r0, =main
    bx r0
""",
    "mix.h": "#define APART __attribute__((noinline))\nunsigned mix(unsigned), beep(unsigned);\n",
    "main.c": """
#include "mix.h"
volatile unsigned state = 7;
static APART unsigned step(unsigned x) { return x * state + 1; }
APART void idle(void) { for (;;) state++; }
int main(void) { for (int i = 0; i < 9; i++) state = mix(state) + step(i) + beep(i); idle(); }
""",
    "lib/main.c": """
#include "../mix.h"
static APART unsigned step(unsigned x) {
    for (int i = 0; i < 200; i++) x += (x << 3) ^ (x >> 5);
    return x;
}
unsigned mix(unsigned x) { return step(x) + step(x + 1); }
""",
    "sound.cpp": 'extern "C" unsigned beep(unsigned x) { return x * 3; }\n',
}


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def places(elf):
    """The mode and the top byte of the address of each function, from the binary itself."""
    return sorted(
        (f.name, "thumb" if f.thumb else "arm", f.address >> 24)
        for f in read_elf(Path(elf)).functions
        if not f.is_veneer
    )
