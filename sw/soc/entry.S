// The core's first instruction, and the way from a stub into the firmware's C.

// Calls function(registers, argument), where registers[0] and [1] are a0 and a1, which it may change.
// No other register changes, and the program's stack is left alone.
.macro call_firmware function, argument=0
    sw ra, %lo(saved_ra)(zero)
    jal ra, enter_firmware
    .word \function, \argument
    lw ra, %lo(saved_ra)(zero)
.endm

.macro each_temporary access
    .set offset, 0
    .irp register, a0, a1, a2, a3, a4, a5, a6, a7, t0, t1, t2, t3, t4, t5, t6, ra
        \access \register, offset(sp)
        .set offset, offset + 4
    .endr
.endm

    .option norelax
    .section .reset, "ax"
    .globl _start
_start:
    la sp, stack_top
    j start_up

    .section .near, "aw"
saved_ra: .word 0
saved_sp: .word 0

    .text
// With the registers that the model starts a program with.
    .globl enter_program
enter_program:
    .set number, 1
    .rept 31
        .word number << 7 | 0x13 // li x(number), 0
        .set number, number + 1
    .endr
    li sp, PROGRAM_STACK
    j PROGRAM_ENTRY

enter_firmware:
    sw sp, %lo(saved_sp)(zero)
    la sp, stack_top - 64
    each_temporary sw
    mv a0, sp
    lw a1, 4(ra)
    lw t0, 0(ra)
    jalr t0
    each_temporary lw
    lw sp, %lo(saved_sp)(zero)
    jr 8(ra)

    .bss
    .balign 16
    .space 256
stack_top:
