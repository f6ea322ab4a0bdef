/* A short FFT and its inverse, with every twiddle factor worked out where it is used. */
#include "maths.h"

#define POINTS 32

static real re[POINTS], im[POINTS];

void fft1(int points, int inverse)
{
    int stages = WHOLE(DIV(my_log(REAL(points)), my_log(REAL(2))) + REAL(0.5));
    for (int stage = 0, span = points; stage < stages; stage++, span /= 2) {
        for (int k = 0; k < span / 2; k++) {
            real angle = 2 * PI * k / span;
            real c = my_cos(angle), s = inverse ? my_sin(angle) : -my_sin(angle);
            for (int low = k; low < points; low += span) {
                int high = low + span / 2;
                real dr = re[low] - re[high], di = im[low] - im[high];
                re[low] += re[high];
                im[low] += im[high];
                re[high] = MUL(dr, c) - MUL(di, s);
                im[high] = MUL(dr, s) + MUL(di, c);
            }
        }
    }
    for (int i = 0; i < points; i++) {
        int reversed = 0;
        for (int bit = 0; bit < stages; bit++)
            reversed |= (i >> bit & 1) << (stages - 1 - bit);
        if (i < reversed) {
            real r = re[i], m = im[i];
            re[i] = re[reversed], im[i] = im[reversed];
            re[reversed] = r, im[reversed] = m;
        }
    }
    for (int i = 0; inverse && i < points; i++)
        re[i] /= points, im[i] /= points;
}

int main(void)
{
    for (int i = 0; i < POINTS; i++)
        re[i] = my_cos(2 * PI * i / POINTS);
    fft1(POINTS, 0);
    fft1(POINTS, 1);
    return print_checksum(re, POINTS);
}
