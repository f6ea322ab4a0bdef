@ The monitor's interrupt entry and task switch, and the loop that stands in for the trace hardware.
    .syntax unified
    .arm
    .global switch_task, replay, replay_unhandled, finished

@ The interrupt finds BIA, BTA and the kind in r8 to r10, which fast interrupts have to themselves.
branch_trace_interrupt:
    push {r0-r3, r12, lr}
    mov r0, r8
    mov r1, r9
    mov r2, r10
    bl on_branch
    pop {r0-r3, r12, pc}

    .type switch_task, %function
switch_task:
    push {r4-r11, lr}
    str sp, [r0]
    mov sp, r1
    pop {r4-r11, pc}

@ Both go through the events from r4 to r5. They differ by what the interrupts cost.
replay:
    ldmia r4!, {r8-r10}
    bl branch_trace_interrupt
    cmp r4, r5
    bne replay
    bx r6

replay_unhandled:
    ldmia r4!, {r8-r10}
    cmp r4, r5
    bne replay_unhandled
    bx r6

finished:
    b finished
