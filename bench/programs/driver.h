/* What the drivers share: two inputs, of random numbers and a test picture, and a checksum. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static uint32_t random_state = 1;
static struct scene {
    int red_slope, tile, blue_slope;
} chosen_scene = {2, 16, 3};

/* The argument `training` gives other numbers and another picture. */
static inline void choose_input(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "training") == 0) {
        random_state = 101;
        chosen_scene = (struct scene){-3, 8, 1};
    }
}

static inline uint32_t next_random(void)
{
    random_state = random_state * 1664525 + 1013904223;
    return random_state >> 8;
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
    struct scene scene = chosen_scene;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            *pixels++ = (uint8_t)(scene.red_slope * x + y);
            *pixels++ = (x ^ y) & scene.tile ? 200 : 40;
            *pixels++ = (uint8_t)(scene.blue_slope * y + (next_random() >> 21));
        }
}

/* Prints the result, and gives the exit status. */
static inline int report(const char *name, uint32_t checksum)
{
    printf("%s %08lx\n", name, (unsigned long)checksum);
    return 0;
}

#endif
