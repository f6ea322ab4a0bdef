/* A sparse product and a histogram, in turn. With an argument, only two rounds of them. */
#include <stdint.h>
#include <stdio.h>

#define ROWS 512
#define ENTRIES (4 * ROWS)

static int32_t weights[ENTRIES], columns[ENTRIES], starts[ROWS + 1], in[ROWS], out[ROWS];
static uint32_t bins[64];
static uint8_t bytes[ENTRIES];

__attribute__((noinline)) void spmv(void)
{
    for (int row = 0; row < ROWS; row++) {
        int32_t sum = 0;
        for (int at = starts[row]; at < starts[row + 1]; at++)
            sum += weights[at] * in[columns[at]];
        out[row] = sum;
    }
}

__attribute__((noinline)) int hist(void)
{
    for (int at = 0; at < ENTRIES; at++) {
        if (bytes[at] == 255)
            return at;
        bins[bytes[at] & 63] += at;
    }
    return -1;
}

int main(int argc, char **argv)
{
    uint32_t seed = 1;
    for (int row = 0; row < ROWS; row++) {
        starts[row + 1] = starts[row] + 4;
        in[row] = row;
    }
    for (int at = 0; at < ENTRIES; at++) {
        seed = seed * 1664525 + 1013904223;
        columns[at] = seed >> 23;
        weights[at] = seed >> 16 & 255;
        bytes[at] = (seed >> 9) % 255;
    }
    bytes[600] = 255;
    int total = 0;
    for (int round = 0; round < (argc > 1 ? 2 : 14); round++) {
        spmv();
        in[round] += out[round];
        total += hist();
    }
    printf("%d %d %u\n", total, (int)out[7], (unsigned)bins[3]);
    return 0;
}
