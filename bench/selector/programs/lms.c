/* A 21-tap least-mean-squares filter that learns to pick a tone out of Gaussian noise. */
#include "maths.h"

#define TAPS 21
#define SAMPLES 200

static real weights[TAPS], history[TAPS], output[SAMPLES];

real lms(real input, real wanted)
{
    static real power = REAL(2);
    real estimate = 0;
    history[0] = input;
    for (int i = 0; i < TAPS; i++)
        estimate += MUL(weights[i], history[i]);
    power += (MUL(input, input) - power) / 64;
    real step = DIV(wanted - estimate, power) / 128;
    for (int i = TAPS - 1; i >= 0; i--) {
        weights[i] += MUL(step, history[i]);
        if (i)
            history[i] = history[i - 1];
    }
    return estimate;
}

int main(void)
{
    real previous = 0, amplitude = my_sqrt(REAL(2));
    for (int i = 0; i < SAMPLES; i++) {
        real sample = MUL(amplitude, my_sin(2 * PI * (i % 20) / 20)) + gaussian() / 2;
        output[i] = lms(previous, sample);
        previous = sample;
    }
    return print_checksum(output, SAMPLES);
}
