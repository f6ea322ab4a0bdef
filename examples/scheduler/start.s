    .syntax unified
    .arm
    .section .vectors, "ax"
    .global vectors
    .type vectors, %function
vectors:
    ldr pc, =reset
    .rept 5
    b .
    .endr
    ldr pc, =switch_task
    b .
    .pool
    .size vectors, . - vectors

    .text
    .type reset, %function
reset:
    msr cpsr_c, #0xD2
    ldr sp, =stack_top
    msr cpsr_c, #0xDF
    ldr sp, =stack_top - 256
    ldr r0, =data_image
    ldr r1, =data_start
    ldr r2, =bss_start
1:  cmp r1, r2
    ldrlo r3, [r0], #4
    strlo r3, [r1], #4
    blo 1b
    ldr r2, =bss_end
    mov r3, #0
2:  cmp r1, r2
    strlo r3, [r1], #4
    blo 2b
    msr cpsr_c, #0x1F
    ldr r0, =main
    bx r0
    .pool
    .size reset, . - reset

@ Saves `running`, calls the controller's handler, and resumes whichever task is `running` then.
    .type switch_task, %function
switch_task:
    sub lr, lr, #4
    push {r0}
    ldr r0, =running
    ldr r0, [r0]
    stmib r0, {r1-r14}^
    pop {r1}
    str r1, [r0]
    mrs r1, spsr
    str lr, [r0, #60]
    str r1, [r0, #64]

    ldr r4, =0x10140030
    ldr r0, [r4]
    mov lr, pc
    bx r0
    str r0, [r4]

    ldr lr, =running
    ldr lr, [lr]
    ldr r0, [lr, #64]
    msr spsr_fsxc, r0
    ldm lr, {r0-r14}^
    nop
    ldr lr, [lr, #60]
    movs pc, lr
    .pool
    .size switch_task, . - switch_task

    .global power_off
    .type power_off, %function
power_off:
    mov r0, #0x18
    ldr r1, =0x20026
    svc 0x123456
    .pool
    .size power_off, . - power_off
