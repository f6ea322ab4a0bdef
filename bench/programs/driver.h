/* What the drivers share: random numbers, a checksum and a test picture. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

static inline uint32_t next_random(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

static inline uint32_t mix(uint32_t checksum, uint32_t value)
{
    return checksum * 31 + value;
}

static inline uint32_t mix_bytes(uint32_t checksum, const void *data, size_t length)
{
    const uint8_t *bytes = data;
    for (size_t i = 0; i < length; i++)
        checksum = mix(checksum, bytes[i]);
    return checksum;
}

/* Gradients, tiles and a little noise, in RGB. */
static inline void draw_picture(uint8_t *pixels, int width, int height)
{
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            *pixels++ = (uint8_t)(2 * x + y);
            *pixels++ = (x ^ y) & 16 ? 200 : 40;
            *pixels++ = (uint8_t)(3 * y + (next_random() >> 21));
        }
}

/* Prints the result, and gives the exit status. */
static inline int report(const char *name, uint32_t checksum)
{
    printf("%s %08lx\n", name, (unsigned long)checksum);
    return 0;
}

#endif
