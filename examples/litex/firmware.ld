/* All in soc.py's main_ram, which starts as zeros. */
ENTRY(_start)
MEMORY { ram : ORIGIN = 0x40000000, LENGTH = 16K }
SECTIONS {
    .text : { *(.start) *(.text*) *(.rodata* .srodata*) } > ram
    .data : { *(.data* .sdata*) *(.bss* .sbss*) } > ram
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
