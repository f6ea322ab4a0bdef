/* Insertion sort of 256 random words. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define COUNT 256
#define ROUNDS 36

static int32_t values[COUNT];

void insertion_sort(int32_t *items, int count)
{
    for (int i = 1; i < count; i++) {
        int32_t item = items[i];
        int j = i;
        while (j > 0 && items[j - 1] > item) {
            items[j] = items[j - 1];
            j--;
        }
        items[j] = item;
    }
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 106 : 6, checksum = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) {
            seed = seed * 1664525 + 1013904223;
            values[i] = (int32_t)seed;
        }
        insertion_sort(values, COUNT);
        for (int i = 0; i < COUNT; i++)
            checksum = checksum * 31 + (uint32_t)values[i];
    }
    printf("sort %08lx\n", (unsigned long)checksum);
    return 0;
}
