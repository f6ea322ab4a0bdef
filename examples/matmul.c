/* The product of two 32x32 integer matrices. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define N 32
#define ROUNDS 20

static int32_t a[N][N], b[N][N], c[N][N];

void matmul(int32_t out[N][N], int32_t left[N][N], int32_t right[N][N])
{
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            int32_t sum = 0;
            for (int k = 0; k < N; k++)
                sum += left[i][k] * right[k][j];
            out[i][j] = sum;
        }
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 102 : 2, checksum = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            seed = seed * 1664525 + 1013904223;
            a[i][j] = (int32_t)seed >> 20;
            b[i][j] = (int32_t)(seed << 12) >> 20;
        }
    for (int round = 0; round < ROUNDS; round++) {
        matmul(c, a, b);
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                checksum = checksum * 31 + (uint32_t)c[i][j];
        for (int i = 0; i < N; i++)
            a[i][round] = c[round][i] >> 18;
    }
    printf("matmul %08lx\n", (unsigned long)checksum);
    return 0;
}
