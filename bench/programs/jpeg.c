/* A picture to JPEG once with stb_image_write, in soft float, then decoded often by stb_image. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_THREAD_LOCALS
#include <stb/stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image_write.h>

#include "driver.h"

#define SIZE 48
#define DECODES 8

static uint8_t picture[SIZE * SIZE * 3], file[SIZE * SIZE * 3];
static int file_length;

static void append(void *context, void *data, int length)
{
    (void)context;
    memcpy(file + file_length, data, length);
    file_length += length;
}

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    draw_picture(picture, SIZE, SIZE);
    if (!stbi_write_jpg_to_func(append, NULL, SIZE, SIZE, 3, picture, 85))
        return 1;
    uint32_t checksum = mix_bytes(0, file, file_length);
    for (int round = 0; round < DECODES; round++) {
        int width, height, channels;
        uint8_t *decoded = stbi_load_from_memory(file, file_length, &width, &height, &channels, 3);
        if (!decoded)
            return 1;
        checksum = mix_bytes(checksum, decoded, sizeof picture);
        stbi_image_free(decoded);
    }
    return report("jpeg", checksum);
}
