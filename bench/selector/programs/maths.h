/* The programs' own fabs, sin, cos, log and sqrt, in floats or, with -DFIXED, in 16.16. */
#ifndef MATHS_H
#define MATHS_H

#include <stdint.h>
#include <unistd.h>

#ifdef FIXED
typedef int32_t real;
#define REAL(x) ((real)((x) * 65536))
#define MUL(a, b) ((real)((int64_t)(a) * (b) >> 16))
#define DIV(a, b) ((real)((int64_t)(a) * 65536 / (b)))
#define WHOLE(a) ((a) >> 16)
#else
typedef float real;
#define REAL(x) ((real)(x))
#define MUL(a, b) ((a) * (b))
#define DIV(a, b) ((a) / (b))
#define WHOLE(a) ((int)(a))
#endif

#define PI REAL(3.14159265)
#define TOLERANCE REAL(0.0001)

real my_fabs(real x)
{
    return x < 0 ? -x : x;
}

real my_sin(real x)
{
    while (x > PI)
        x -= 2 * PI;
    while (x < -PI)
        x += 2 * PI;
    real square = MUL(x, x), term = x, sum = x;
    for (int n = 2; my_fabs(term) >= TOLERANCE; n += 2) {
        term = -MUL(term, square) / (n * (n + 1));
        sum += term;
    }
    return sum;
}

real my_cos(real x)
{
    return my_sin(PI / 2 - x);
}

/* Twice the inverse hyperbolic tangent of (x - 1) / (x + 1), for x above 0. */
real my_log(real x)
{
    real sum = 0;
    for (; x > REAL(2); x /= 2)
        sum += REAL(0.69314718);
    for (; x < REAL(1); x *= 2)
        sum -= REAL(0.69314718);
    real ratio = DIV(x - REAL(1), x + REAL(1)), square = MUL(ratio, ratio);
    for (int n = 1; my_fabs(ratio) >= TOLERANCE; n += 2) {
        sum += 2 * ratio / n;
        ratio = MUL(ratio, square);
    }
    return sum;
}

real my_sqrt(real x)
{
    real root = x / 2 + REAL(0.5);
    for (int step = 0; step < 12 && my_fabs(MUL(root, root) - x) >= TOLERANCE; step++)
        root = (root + DIV(x, root)) / 2;
    return root;
}

/* Evenly spread between -1 and 1. */
real uniform(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return REAL((int)(state >> 20) - 2048) / 2048;
}

/* Marsaglia's polar method. */
real gaussian(void)
{
    real u, radius;
    do {
        u = uniform();
        real v = uniform();
        radius = MUL(u, u) + MUL(v, v);
    } while (radius >= REAL(1) || radius < REAL(0.01));
    return MUL(u, my_sqrt(DIV(-2 * my_log(radius), radius)));
}

int print_checksum(const real *values, int count)
{
    uint32_t sum = 0;
    char text[9];
    for (int i = 0; i < count; i++)
        sum = sum * 31 + WHOLE(values[i] * 16);
    for (int i = 0; i < 8; i++)
        text[i] = "0123456789abcdef"[sum >> 4 * i & 15];
    text[8] = '\n';
    return write(1, text, sizeof text) != sizeof text;
}

#endif
