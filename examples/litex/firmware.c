/* Counts primes and takes a checksum, for ever. It knows nothing of the profiler. */
#include <stdint.h>

#define LIMIT 2000

static uint8_t is_composite[LIMIT];
volatile uint32_t result;

__attribute__((noinline)) static uint32_t sieve(void)
{
    uint32_t primes = 0;
    for (int n = 0; n < LIMIT; n++)
        is_composite[n] = 0;
    for (int n = 2; n < LIMIT; n++) {
        if (is_composite[n])
            continue;
        primes++;
        for (int multiple = 2 * n; multiple < LIMIT; multiple += n)
            is_composite[multiple] = 1;
    }
    return primes;
}

__attribute__((noinline)) static uint32_t crc_byte(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++)
        crc = crc & 1 ? crc >> 1 ^ 0xEDB88320 : crc >> 1;
    return crc;
}

void main(void)
{
    for (;;) {
        uint32_t crc = sieve();
        for (int n = 0; n < LIMIT; n++)
            crc = crc_byte(crc, is_composite[n]);
        result = crc;
    }
}

asm(".pushsection .start, \"ax\"; .globl _start\n"
    "_start: la sp, stack_top; j main\n"
    ".popsection");
