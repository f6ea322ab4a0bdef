
@ Parts of the C library. Each is weak, so that a program may bring its own.
    .text
    .thumb

    .macro function name
    .weak \name
    .type \name, %function
\name:
    .endm

    .macro endfunction name
    .pool
    .size \name, . - \name
    .endm

@ newlib's own refuses a heap that lies above the stack.
function _sbrk
    ldr r3, =heap_used
    ldr r1, [r3]
    ldr r2, =end
    adds r1, r2
    adds r0, r1
    cmp r0, r2
    blo 2f
    ldr r2, =HEAP_END
    cmp r0, r2
    bhi 2f
    cmp r1, sp
    bhi 1f
    cmp r0, sp
    bhi 2f
1:  ldr r2, =end
    subs r0, r2
    str r0, [r3]
    movs r0, r1
    bx lr
2:  movs r0, #12 @ ENOMEM
    b fail_with
endfunction _sbrk

@ Gives -1, with r0 in errno if the program has one.
    .weak __errno
    .type fail_with, %function
fail_with:
    push {r0, lr}
    movs r0, #0
    ldr r3, =__errno
    bl call_if_linked
    pop {r1, r2}
    cmp r0, #0
    beq 1f
    str r1, [r0]
1:  movs r0, #0
    subs r0, #1
    bx r2
call_if_linked:
    cmp r3, #0
    bne 1f
    mov r3, lr
1:  bx r3
endfunction fail_with

    .lcomm heap_used, 4
