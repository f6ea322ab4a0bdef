/* A 1,024-point FFT with a table of twiddle factors, and its spectrum on a log scale. */
#include "maths.h"

#define POINTS 1024
#define BANDS 32

typedef struct {
    real re, im;
} pair;

static pair samples[POINTS], twiddles[POINTS / 2];
static real bands[BANDS];

void make_twiddles(void)
{
    for (int k = 0; k < POINTS / 2; k++) {
        real angle = 2 * PI * k / POINTS;
        twiddles[k] = (pair){my_cos(angle), -my_sin(angle)};
    }
}

void reverse_bits(void)
{
    for (int i = 1, j = 0; i < POINTS; i++) {
        int bit = POINTS / 2;
        for (; j & bit; bit /= 2)
            j ^= bit;
        j |= bit;
        if (i < j) {
            pair swapped = samples[i];
            samples[i] = samples[j];
            samples[j] = swapped;
        }
    }
}

void fft1k(void)
{
    reverse_bits();
    for (int half = 1, stride = POINTS / 2; half < POINTS; half *= 2, stride /= 2)
        for (int start = 0; start < POINTS; start += 2 * half)
            for (int k = 0; k < half; k++) {
                pair w = twiddles[k * stride], *a = &samples[start + k], *b = a + half;
                pair t = {MUL(b->re, w.re) - MUL(b->im, w.im), MUL(b->re, w.im) + MUL(b->im, w.re)};
                *b = (pair){a->re - t.re, a->im - t.im};
                *a = (pair){a->re + t.re, a->im + t.im};
            }
}

int main(void)
{
    for (int i = 0; i < POINTS; i++)
        samples[i].re = uniform();
    make_twiddles();
    fft1k();
    for (int i = 0; i < POINTS / 2; i++)
        bands[i * 2 * BANDS / POINTS] += my_fabs(samples[i].re) + my_fabs(samples[i].im);
    for (int i = 0; i < BANDS; i++)
        bands[i] = my_log(bands[i] + REAL(1));
    return print_checksum(bands, BANDS);
}
