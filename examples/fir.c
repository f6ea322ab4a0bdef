/* A 32-tap low-pass FIR filter on 16-bit samples, in Q15. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define TAPS 32
#define BLOCK 1024
#define BLOCKS 20

static const int16_t coefficients[TAPS] = {
    -21,  -60,  -84,  -52,  78,   273,  387,  221,  -301, -974, -1305,
    -731, 1017, 3642, 6306, 7987, 7987, 6306, 3642, 1017, -731, -1305,
    -974, -301, 221,  387,  273,  78,   -52,  -84,  -60,  -21,
};
static int16_t input[BLOCK * 2 + TAPS];
static int16_t output[BLOCK];

void fir(int16_t *out, const int16_t *in, const int16_t *taps, int count)
{
    for (int i = 0; i < count; i++) {
        int32_t sum = 0;
        for (int k = 0; k < TAPS; k++)
            sum += in[i + k] * taps[k];
        out[i] = (int16_t)(sum >> 15);
    }
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 101 : 1, checksum = 0;
    for (int i = 0; i < BLOCK * 2 + TAPS; i++) {
        seed = seed * 1664525 + 1013904223;
        input[i] = (int16_t)((int32_t)seed >> 17);
    }
    for (int block = 0; block < BLOCKS; block++) {
        fir(output, input + block * (BLOCK / BLOCKS), coefficients, BLOCK);
        for (int i = 0; i < BLOCK; i++)
            checksum = checksum * 31 + (uint16_t)output[i];
    }
    printf("fir %08lx\n", (unsigned long)checksum);
    return 0;
}
