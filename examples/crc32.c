/* CRC-32 as in Ethernet and zlib, a byte at a time from a table. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LENGTH 4096
#define ROUNDS 120

static uint32_t table[256];
static uint8_t message[LENGTH];

void make_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = (remainder & 1) ? (remainder >> 1) ^ 0xEDB88320 : remainder >> 1;
        table[byte] = remainder;
    }
}

uint32_t crc32(uint32_t crc, const uint8_t *data, size_t length)
{
    crc = ~crc;
    for (size_t i = 0; i < length; i++)
        crc = table[(crc ^ data[i]) & 0xFF] ^ (crc >> 8);
    return ~crc;
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 103 : 3, crc = 0;
    make_table();
    for (int i = 0; i < LENGTH; i++) {
        seed = seed * 1664525 + 1013904223;
        message[i] = (uint8_t)(seed >> 24);
    }
    for (int round = 0; round < ROUNDS; round++)
        crc = crc32(crc, message, LENGTH);
    printf("crc32 %08lx\n", (unsigned long)crc);
    return 0;
}
