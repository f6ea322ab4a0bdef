/* IMA ADPCM: 16-bit audio to four bits a sample, and back. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define SAMPLES 2048
#define ROUNDS 22

struct adpcm_state {
    int predicted;
    int index;
};

static const int16_t steps[89] = {
    7,     8,     9,     10,    11,    12,    13,    14,    16,    17,    19,    21,    23,
    25,    28,    31,    34,    37,    41,    45,    50,    55,    60,    66,    73,    80,
    88,    97,    107,   118,   130,   143,   157,   173,   190,   209,   230,   253,   279,
    307,   337,   371,   408,   449,   494,   544,   598,   658,   724,   796,   876,   963,
    1060,  1166,  1282,  1411,  1552,  1707,  1878,  2066,  2272,  2499,  2749,  3024,  3327,
    3660,  4026,  4428,  4871,  5358,  5894,  6484,  7132,  7845,  8630,  9493,  10442, 11487,
    12635, 13899, 15289, 16818, 18500, 20350, 22385, 24623, 27086, 29794, 32767,
};
static const int8_t index_changes[8] = {-1, -1, -1, -1, 2, 4, 6, 8};

static int16_t audio[SAMPLES], decoded[SAMPLES];
static uint8_t codes[SAMPLES];

static int clamp(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

void adpcm_encode(uint8_t *out, const int16_t *in, int count, struct adpcm_state *state)
{
    int predicted = state->predicted, index = state->index;
    for (int i = 0; i < count; i++) {
        int step = steps[index], error = in[i] - predicted;
        int code = 0, change = step >> 3;
        if (error < 0) {
            code = 8;
            error = -error;
        }
        if (error >= step) {
            code |= 4;
            error -= step;
            change += step;
        }
        if (error >= step >> 1) {
            code |= 2;
            error -= step >> 1;
            change += step >> 1;
        }
        if (error >= step >> 2) {
            code |= 1;
            change += step >> 2;
        }
        predicted = clamp(code & 8 ? predicted - change : predicted + change, -32768, 32767);
        index = clamp(index + index_changes[code & 7], 0, 88);
        out[i] = (uint8_t)code;
    }
    state->predicted = predicted;
    state->index = index;
}

void adpcm_decode(int16_t *out, const uint8_t *in, int count, struct adpcm_state *state)
{
    int predicted = state->predicted, index = state->index;
    for (int i = 0; i < count; i++) {
        int step = steps[index], code = in[i];
        int change = step >> 3;
        if (code & 4)
            change += step;
        if (code & 2)
            change += step >> 1;
        if (code & 1)
            change += step >> 2;
        predicted = clamp(code & 8 ? predicted - change : predicted + change, -32768, 32767);
        index = clamp(index + index_changes[code & 7], 0, 88);
        out[i] = (int16_t)predicted;
    }
    state->predicted = predicted;
    state->index = index;
}

int main(int argc, char **argv)
{
    int training = argc > 1 && strcmp(argv[1], "training") == 0; /* a second input */
    struct adpcm_state encoder = {0, 0}, decoder = {0, 0};
    uint32_t seed = training ? 108 : 8, checksum = 0;
    int sine = 0, cosine = training ? 14000 : 20000;
    for (int i = 0; i < SAMPLES; i++) { /* a tone with some noise */
        seed = seed * 1664525 + 1013904223;
        sine += cosine >> 4;
        cosine -= sine >> 4;
        audio[i] = (int16_t)(sine + ((int32_t)seed >> 21));
    }
    for (int round = 0; round < ROUNDS; round++) {
        adpcm_encode(codes, audio, SAMPLES, &encoder);
        adpcm_decode(decoded, codes, SAMPLES, &decoder);
        for (int i = 0; i < SAMPLES; i++)
            checksum = checksum * 31 + (uint16_t)decoded[i];
    }
    printf("adpcm %08lx\n", (unsigned long)checksum);
    return 0;
}
