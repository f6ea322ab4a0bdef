/* libgcc's floating point under newlib's libm, in both precisions. */
#include <math.h>

#include "driver.h"

#define POINTS 300

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    uint32_t checksum = 0;
    for (int i = 0; i < POINTS; i++) {
        double x = next_random() / 2097152.0 + 0.125;
        double wide = sin(x) * exp(-x / 4) + log(x) / sqrt(x);
        float narrow = atanf((float)x) * cosf((float)x) + powf((float)x, 1.5f);
        checksum = mix_bytes(checksum, &wide, sizeof wide);
        checksum = mix_bytes(checksum, &narrow, sizeof narrow);
    }
    return report("softfloat", checksum);
}
