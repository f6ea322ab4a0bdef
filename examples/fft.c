/* A 256-point radix-2 FFT in Q15, scaled by a half at each stage. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define POINTS 256
#define FRAMES 96

static const int16_t quarter_sine[POINTS / 4 + 1] = {
    0,     804,   1608,  2410,  3212,  4011,  4808,  5602,  6393,  7179,  7962,  8739,  9512,
    10278, 11039, 11793, 12539, 13279, 14010, 14732, 15446, 16151, 16846, 17530, 18204, 18868,
    19519, 20159, 20787, 21403, 22005, 22594, 23170, 23731, 24279, 24811, 25329, 25832, 26319,
    26790, 27245, 27683, 28105, 28510, 28898, 29268, 29621, 29956, 30273, 30571, 30852, 31113,
    31356, 31580, 31785, 31971, 32137, 32285, 32412, 32521, 32609, 32678, 32728, 32757, 32767,
};
static int16_t sine[POINTS / 2], cosine[POINTS / 2];
static uint8_t reversed[POINTS];
static int16_t signal[POINTS + FRAMES], real[POINTS], imaginary[POINTS];

void make_tables(void)
{
    for (int i = 0; i < POINTS / 4; i++) {
        sine[i] = quarter_sine[i];
        sine[i + POINTS / 4] = cosine[i] = quarter_sine[POINTS / 4 - i];
        cosine[i + POINTS / 4] = (int16_t)-quarter_sine[i];
    }
    for (int i = 1; i < POINTS; i++)
        reversed[i] = (uint8_t)(reversed[i >> 1] >> 1 | (i & 1) << 7);
}

void fft(int16_t *re, int16_t *im, const int16_t *samples)
{
    for (int i = 0; i < POINTS; i++) {
        re[i] = samples[reversed[i]];
        im[i] = 0;
    }
    for (int half = 1, stride = POINTS / 2; half < POINTS; half *= 2, stride /= 2)
        for (int k = 0; k < half; k++) {
            int wr = cosine[k * stride], wi = -sine[k * stride];
            for (int i = k; i < POINTS; i += 2 * half) {
                int j = i + half;
                int tr = (wr * re[j] - wi * im[j]) >> 15;
                int ti = (wr * im[j] + wi * re[j]) >> 15;
                int ur = re[i], ui = im[i];
                re[i] = (int16_t)((ur + tr) >> 1);
                im[i] = (int16_t)((ui + ti) >> 1);
                re[j] = (int16_t)((ur - tr) >> 1);
                im[j] = (int16_t)((ui - ti) >> 1);
            }
        }
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    uint32_t seed = training ? 109 : 9, checksum = 0;
    make_tables();
    for (int i = 0; i < POINTS + FRAMES; i++) {
        seed = seed * 1664525 + 1013904223;
        signal[i] = (int16_t)(sine[5 * i % (POINTS / 2)] / 2 + ((int32_t)seed >> 19));
    }
    for (int frame = 0; frame < FRAMES; frame++) {
        fft(real, imaginary, signal + frame);
        for (int i = 0; i < POINTS; i++)
            checksum = checksum * 31 + (uint32_t)(real[i] * real[i] + imaginary[i] * imaginary[i]);
    }
    printf("fft %08lx\n", (unsigned long)checksum);
    return 0;
}
