    .syntax unified
    .section .header, "ax"
    .arm
    .global _start
    .type _start, %function
_start:
    b 1f
    .space 188 @ the cartridge header, for gbafix to fill
1:  msr cpsr_c, #0x12
    ldr sp, =0x03007FA0
    msr cpsr_c, #0x1F
    ldr sp, =0x03007F00
    ldr r0, =0x04000204 @ WAITCNT
    ldr r1, =0x4317
    strh r1, [r0]

    adr r0, zero @ clear IWRAM, below the stacks
    mov r1, #0x03000000
    ldr r2, =1 << 24 | 0x7E00 / 4
    swi 0x0C0000 @ CpuFastSet
    ldr r0, =__iwram_image
    ldr r1, =__iwram_start
    ldr r2, =__iwram_end
2:  cmp r1, r2
    ldrlo r3, [r0], #4
    strlo r3, [r1], #4
    blo 2b

    mov r0, #0x04000000
    ldr r1, =interrupt
    str r1, [r0, #-4] @ the BIOS's vector, through the last mirror of IWRAM
    ldr r0, =main
    bx r0
zero:
    .word 0
    .pool
    .size _start, . - _start

@ Acknowledges what came, to the hardware and to the BIOS, and calls on_vblank.
    .text
    .type interrupt, %function
interrupt:
    mov r0, #0x04000000
    add r1, r0, #0x200
    ldrh r2, [r1, #2]
    strh r2, [r1, #2]
    ldrh r3, [r0, #-8]
    orr r3, r3, r2
    strh r3, [r0, #-8]
    ldr r0, =on_vblank
    bx r0
    .pool
    .size interrupt, . - interrupt

    .thumb
    .macro bios name, number
    .global \name
    .type \name, %function
\name:
    swi \number
    bx lr
    .size \name, . - \name
    .endm

    bios wait_for_vblank, 0x05
    bios divide, 0x06
    bios square_root, 0x08
