/* A picture to PNG with stb_image_write, and back with stb_image. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_THREAD_LOCALS
#include <stb/stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image_write.h>

#include "driver.h"

#define SIZE 64

static uint8_t picture[SIZE * SIZE * 3];

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    int length, width, height, channels;
    draw_picture(picture, SIZE, SIZE);
    uint8_t *file = stbi_write_png_to_mem(picture, 0, SIZE, SIZE, 3, &length);
    if (!file)
        return 1;
    uint8_t *decoded = stbi_load_from_memory(file, length, &width, &height, &channels, 3);
    if (!decoded || memcmp(decoded, picture, sizeof picture))
        return 1;
    return report("png", mix_bytes(0, file, length));
}
