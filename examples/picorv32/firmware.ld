MEMORY { ram : ORIGIN = 0, LENGTH = 2K }
ENTRY(reset)
SECTIONS {
    /* One section, so that the image holds the zeros of .bss too. */
    .image : { *(.reset) *(.text*) *(.rodata* .srodata* .data* .sdata* .sbss* .bss*) } > ram
    .stack (NOLOAD) : { . += 512; } > ram
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
