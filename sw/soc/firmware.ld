/* The firmware, the stubs and the image lie below the program. Stubs reach `.near` from x0. */
SECTIONS
{
    .reset 0 : { *(.reset) *(.near) }
    .pads PADS : { *(.pads) }
    .text : { *(.text*) *(.rodata* .srodata*) *(.data* .sdata*) *(.bss* .sbss*) }
    /DISCARD/ : { *(.comment) *(.eh_frame) }
}
