/* A 35-tap low-pass filter, designed and then run over a tone in Gaussian noise. */
#include "maths.h"

#define TAPS 35
#define SAMPLES 200

static real taps[TAPS], history[TAPS], output[SAMPLES];

void design(void)
{
    for (int i = 0; i < TAPS; i++) {
        real x = PI * (i - TAPS / 2) / 4;
        real window = REAL(0.54) - MUL(REAL(0.46), my_cos(2 * PI * i / (TAPS - 1)));
        taps[i] = MUL(window, i == TAPS / 2 ? REAL(1) : DIV(my_sin(x), x)) / 4;
    }
}

real fir_filter(real input)
{
    real sum = MUL(taps[0], input);
    history[0] = input;
    for (int i = TAPS - 1; i > 0; i--) {
        sum += MUL(taps[i], history[i]);
        history[i] = history[i - 1];
    }
    return sum;
}

int main(void)
{
    design();
    for (int i = 0; i < SAMPLES; i++)
        output[i] = fir_filter(my_sin(2 * PI * (i % 20) / 20) + gaussian() / 5);
    return print_checksum(output, SAMPLES);
}
