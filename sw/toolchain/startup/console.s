
@ The system calls on a games console, where SVC belongs to the BIOS. Semihosting goes
@ through a store to HOST_PORT instead, which only systemorph answers; on the console itself output
@ is dropped and there are no files.

@ r0 is the operation, and r1 its parameter. Gives -1 if nothing answers. It changes r0 to r3.
    .type host_call, %function
host_call:
    movs r2, #0
    subs r2, #1
    push {r0-r2}
    mov r0, sp
    ldr r1, =HOST_PORT
    str r0, [r1]
    ldr r0, [sp, #8]
    add sp, #12
    bx lr
endfunction host_call

@ The same for operation r3, with r0 to r2 as its block. It sets errno for a negative result.
    .type host_call_block, %function
host_call_block:
    push {r0-r2, lr}
    movs r0, r3
    mov r1, sp
    bl host_call
    cmp r0, #0
    bge 1f
    movs r0, #0x13
    bl host_call
    bl fail_with
1:  add sp, #12
    pop {r1}
    bx r1
endfunction host_call_block

    .macro host_function name, operation, first_is_file=1
    function \name
    adds r0, #\first_is_file @ a handle is a descriptor plus 1
    ldr r3, =\operation
    b host_call_block
    endfunction \name
    .endm

    host_function _close, 0x02
    host_function _isatty, 0x09
    host_function _clock, 0x10, 0
    host_function _lseek, 0x100
    host_function _open, 0x101, 0
    host_function _unlink, 0x102, 0
    host_function _rename, 0x103, 0

@ Both give the count of the bytes that were moved.
    .macro transfer name, operation, unanswered
    function \name
    adds r0, #1
    push {r0-r2, lr}
    movs r0, #\operation
    mov r1, sp
    bl host_call
    ldr r2, [sp, #8]
    cmp r0, #0
    bge 1f
    movs r0, \unanswered
1:  subs r0, r2, r0
    add sp, #12
    pop {r1}
    bx r1
    endfunction \name
    .endm

    transfer _write, 0x05, #0
    transfer _read, 0x06, r2

function _fstat
    push {r1, lr}
    movs r2, #1
    lsls r2, #13 @ S_IFCHR
    str r2, [r1, #4]
    adds r0, #1
    movs r3, #0x0C
    bl host_call_block
    pop {r1, r2}
    str r0, [r1, #16]
    asrs r0, #31
    bx r2
endfunction _fstat

function _times
    push {r0, lr}
    bl _clock
    pop {r1, r2}
    movs r3, #0
    str r0, [r1]
    str r3, [r1, #4]
    str r3, [r1, #8]
    str r3, [r1, #12]
    bx r2
endfunction _times

function _gettimeofday
    push {r0, lr}
    movs r3, #0x11
    bl host_call_block
    pop {r1, r2}
    movs r3, #0
    str r0, [r1]
    str r3, [r1, #4]
    str r3, [r1, #8]
    asrs r0, #31
    bx r2
endfunction _gettimeofday

function _getpid
    movs r0, #1
    bx lr
endfunction _getpid

function _stat
function _link
function _system
    movs r0, #88 @ ENOSYS
    push {r0, lr}
    bl fail_with
    pop {r1, r2}
    bx r2
endfunction _stat

function _kill
    movs r0, #1
endfunction _kill
function _exit
    movs r1, r0
    ldr r0, =0x20026
    movs r3, #0x20
    bl host_call_block
1:  b 1b
endfunction _exit

function initialise_monitor_handles
    movs r0, #0x82
    lsls r0, #1 @ 0x104, which opens the three standard streams
    b host_call
endfunction initialise_monitor_handles

@ In place of the C library's crt0, which may use SVC. The host puts argv at the start of the heap.
    .weak main, exit, atexit, __libc_init_array, __libc_fini_array
    .type start_c, %function
start_c:
    bl initialise_monitor_handles
    ldr r5, =end
    movs r0, #0
    str r0, [r5]
    movs r1, #8
    push {r0, r1} @ argc, and the bytes taken
    mov r2, sp
    movs r0, r5
    ldr r1, =HEAP_END
    ldr r3, =0x105
    bl host_call_block
    pop {r4, r6}
    ldr r0, =heap_used
    str r6, [r0]
    ldr r0, =__libc_fini_array
    ldr r3, =atexit
    bl call_if_linked
    ldr r3, =__libc_init_array
    bl call_if_linked
    movs r0, r4
    movs r1, r5
    bl main
    bl exit
endfunction start_c

@ rdimon's crt0 names it, which would bring in rdimon's system calls.
    .bss
    .balign 4
    .weak __heap_limit
__heap_limit:
    .space 4
