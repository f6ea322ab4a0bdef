/* A 3x3 Gaussian blur of a 128x128 grey image. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SIZE 128
#define ROUNDS 5

static const int weights[3][3] = {{1, 2, 1}, {2, 4, 2}, {1, 2, 1}};
static uint8_t front[SIZE][SIZE], back[SIZE][SIZE];

void filter3x3(uint8_t out[SIZE][SIZE], uint8_t in[SIZE][SIZE])
{
    for (int y = 1; y < SIZE - 1; y++)
        for (int x = 1; x < SIZE - 1; x++) {
            int sum = weights[0][0] * in[y - 1][x - 1] + weights[0][1] * in[y - 1][x] +
                      weights[0][2] * in[y - 1][x + 1] + weights[1][0] * in[y][x - 1] +
                      weights[1][1] * in[y][x] + weights[1][2] * in[y][x + 1] +
                      weights[2][0] * in[y + 1][x - 1] + weights[2][1] * in[y + 1][x] +
                      weights[2][2] * in[y + 1][x + 1];
            out[y][x] = (uint8_t)((sum + 8) >> 4);
        }
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 104 : 4, checksum = 0;
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++) {
            seed = seed * 1664525 + 1013904223;
            front[y][x] = (uint8_t)((x ^ y) + (seed >> 25));
        }
    for (int round = 0; round < ROUNDS; round++) {
        filter3x3(back, front);
        filter3x3(front, back);
    }
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++)
            checksum = checksum * 31 + front[y][x];
    printf("filter3x3 %08lx\n", (unsigned long)checksum);
    return 0;
}
