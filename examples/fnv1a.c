/* The 32-bit FNV-1a hash. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LENGTH 4096
#define ROUNDS 110

static uint8_t message[LENGTH];

uint32_t fnv1a(const uint8_t *data, size_t length)
{
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < length; i++) {
        hash ^= data[i];
        hash *= 16777619u;
    }
    return hash;
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 107 : 7, checksum = 0;
    for (int i = 0; i < LENGTH; i++) {
        seed = seed * 1664525 + 1013904223;
        message[i] = (uint8_t)(seed >> 24);
    }
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t hash = fnv1a(message, LENGTH);
        message[round] = (uint8_t)hash;
        checksum = checksum * 31 + hash;
    }
    printf("fnv1a %08lx\n", (unsigned long)checksum);
    return 0;
}
