ENTRY(_start)
MEMORY {
    ewram : ORIGIN = 0x02000000, LENGTH = 256K
    iwram : ORIGIN = 0x03000000, LENGTH = 32K
    rom : ORIGIN = 0x08000000, LENGTH = 32M
}
SECTIONS {
    .text : { KEEP(*(.header)) *(.text .text.* .glue_7 .glue_7t .v4_bx) } > rom
    .rodata : { *(.rodata .rodata.*) . = ALIGN(4); } > rom
    .iwram : {
        __iwram_start = .;
        *(.iwram .iwram.*) *(.data .data.*)
        . = ALIGN(4);
        __iwram_end = .;
    } > iwram AT> rom
    __iwram_image = LOADADDR(.iwram);
    .bss (NOLOAD) : { *(.bss .bss.* COMMON) } > iwram
    /DISCARD/ : { *(.ARM.exidx*) }
}
