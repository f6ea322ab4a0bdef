/* The standard streams of a RISC-V program. With picolibc's own, input never ends, and errors are
   mixed with the output. A program may define its own instead. */

#include <semihost.h>
#include <stdio.h>

static int console(int *handle, int mode)
{
    if (*handle < 0)
        *handle = sys_semihost_open(":tt", mode);
    return *handle;
}

static int get_input(FILE *file)
{
    static int handle = -1;
    unsigned char byte;
    (void)file;
    return sys_semihost_read(console(&handle, SH_OPEN_R), &byte, 1) ? _FDEV_EOF : byte;
}

static int put_error(char byte, FILE *file)
{
    static int handle = -1;
    (void)file;
    return sys_semihost_write(console(&handle, SH_OPEN_A), &byte, 1) ? _FDEV_ERR : 0;
}

static FILE input = FDEV_SETUP_STREAM(NULL, get_input, NULL, _FDEV_SETUP_READ);
static FILE output = FDEV_SETUP_STREAM(sys_semihost_putc, NULL, NULL, _FDEV_SETUP_WRITE);
static FILE errors = FDEV_SETUP_STREAM(put_error, NULL, NULL, _FDEV_SETUP_WRITE);

__attribute__((weak)) FILE *const stdin = &input;
__attribute__((weak)) FILE *const stdout = &output;
__attribute__((weak)) FILE *const stderr = &errors;
