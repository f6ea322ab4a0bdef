/* The least that a kernel needs on a GBA. `done` has a digest of what it printed in r0. */
#include <stdarg.h>

extern char __code_load[], __code_start[], __code_end[];
extern char __data_load[], __data_start[], __data_end[];
int main(int, char **);

static unsigned digest;

int printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++)
        if (*format == '%')
            digest = 31 * digest + va_arg(arguments, unsigned);
    va_end(arguments);
    return 0;
}

#define EARLY __attribute__((section(".start.c"), target("arm")))

EARLY static void copy(volatile char *to, const char *from, const char *end)
{
    while (to < end)
        *to++ = *from++;
}

EARLY unsigned start(void)
{
    *(volatile unsigned short *)0x04000204 = WAITCNT;
    if ((unsigned)__code_start < 0x08000000)
        copy(__code_start, __code_load, __code_end);
    copy(__data_start, __data_load, __data_end);
    main(0, 0);
    return digest;
}

asm(".section .start, \"ax\"; .arm; .global _start, done\n"
    "_start: b 1f; .space 0xbc\n" /* the cartridge's header */
    "1: ldr sp, =0x03007f00; bl start\n"
    "done: b done; .pool; .text");
