/* The test defines the memories, and CODE as one of them. */
ENTRY(_start)
SECTIONS
{
    .start : { *(.start) *(.start.c) } > rom
    .rodata : { *(.rodata*) *(.ARM.exidx*) . = ALIGN(8); } > rom
    .text : { *(.text*) *(.glue_7*) *(.v4_bx) . = ALIGN(8); } > CODE AT > rom
    .data : { *(.data*) . = ALIGN(8); } > ewram AT > rom
    .bss (NOLOAD) : { *(.bss*) *(COMMON) } > ewram
    __code_load = LOADADDR(.text);
    __code_start = ADDR(.text);
    __code_end = ADDR(.text) + SIZEOF(.text);
    __data_load = LOADADDR(.data);
    __data_start = ADDR(.data);
    __data_end = ADDR(.data) + SIZEOF(.data);
}
