ENTRY(vectors)
MEMORY {
    flash : ORIGIN = 0x00100000, LENGTH = 64K
    sram : ORIGIN = 0x00200000, LENGTH = 16K
}
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) . = ALIGN(4); } > flash
    .data : { data_start = .; *(.sram .sram.* .data .data.*) . = ALIGN(4); } > sram AT> flash
    .bss (NOLOAD) : { bss_start = .; *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; } > sram
    data_image = LOADADDR(.data);
    stack_top = ORIGIN(sram) + LENGTH(sram);
}
