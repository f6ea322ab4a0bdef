// The semihosting calls that a program needs to print and to exit. There are no files or input.
#include "firmware.h"

enum { OPEN = 1, CLOSE, WRITEC, WRITE0, WRITE, READ, ISTTY = 9, FLEN = 12, GET_CMDLINE = 0x15 };
enum { EXIT = 0x18, EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };
enum { CLOSED, TERMINAL, FEATURES, HANDLES = 16 };

static const char features[] = "SHFB\3"; // as the model's: an exit status, and stderr
static word features_read;
static uint8_t opened[HANDLES];
extern const char command_line[];

static void print(const char *text)
{
    while (*text) REGISTER(CONSOLE) = *text++;
}

static void print_number(word number)
{
    char digits[11], *first = digits + 10;
    *first = 0;
    do *--first = '0' + number % 10;
    while (number /= 10);
    print(first);
}

static int equal(const char *a, const char *b)
{
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

static void stop(word reason, word status)
{
    word elapsed = clocks() - started_at;
    print("\n[exit ");
    print_number(reason == APPLICATION_EXIT ? status & 0xff : 1);
    print(" after ");
    print_number(elapsed);
    print(" clocks]\n");
    for (;;) REGISTER(RUNNING) = 0;
}

// The lowest that is free, as on the model: a program may keep it in a variable, which is compared.
static word open_as(word kind)
{
    for (word handle = 1; handle < HANDLES; handle++)
        if (opened[handle] == CLOSED) return opened[handle] = kind, handle;
    return -1;
}

static word kind_of(word handle) { return handle < HANDLES ? opened[handle] : CLOSED; }

static word serve(word operation, word *block)
{
    word count = 0;
    switch (operation) {
    case OPEN:
        if (equal((char *)block[0], ":tt")) return open_as(TERMINAL);
        features_read = 0;
        return equal((char *)block[0], ":semihosting-features") ? open_as(FEATURES) : -1;
    case CLOSE:
        if (kind_of(block[0]) == CLOSED) return -1;
        opened[block[0]] = CLOSED;
        return 0;
    case WRITEC:
        REGISTER(CONSOLE) = *(char *)block;
        return 0;
    case WRITE0:
        print((char *)block);
        return 0;
    case WRITE:
        while (kind_of(block[0]) == TERMINAL && count < block[2])
            REGISTER(CONSOLE) = ((char *)block[1])[count++];
        return block[2] - count;
    case READ:
        while (kind_of(block[0]) == FEATURES && count < block[2] && features[features_read])
            ((char *)block[1])[count++] = features[features_read++];
        return block[2] - count;
    case ISTTY:
        return kind_of(block[0]) == TERMINAL;
    case FLEN:
        return kind_of(block[0]) == FEATURES ? sizeof features - 1 : 0;
    case GET_CMDLINE:
        while (command_line[count]) count++;
        if (count >= block[1]) return -1;
        for (word n = 0; n <= count; n++) ((char *)block[0])[n] = command_line[n];
        block[1] = count;
        return 0;
    case EXIT:
        stop((word)block, 0);
        break;
    case EXIT_EXTENDED:
        stop(block[0], block[1]);
    }
    return -1;
}

void semihost(word *registers) { registers[0] = serve(registers[0], (word *)registers[1]); }
