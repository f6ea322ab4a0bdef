/* A picture scaled down by stb_image_resize, which works in soft float. */
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#if __has_include(<stb/stb_image_resize.h>)
#include <stb/stb_image_resize.h>
#define resize(in, from, out, to) stbir_resize_uint8(in, from, from, 0, out, to, to, 0, 3)
#else /* newer packages have only its successor */
#include <stb/stb_image_resize2.h>
#define resize(in, from, out, to) \
    stbir_resize_uint8_linear(in, from, from, 0, out, to, to, 0, STBIR_RGB)
#endif

#include "driver.h"

#define FROM 48
#define TO 30

static uint8_t picture[FROM * FROM * 3], scaled[TO * TO * 3];

int main(int argc, char **argv)
{
    choose_input(argc, argv);
    draw_picture(picture, FROM, FROM);
    if (!resize(picture, FROM, scaled, TO))
        return 1;
    return report("resize", mix_bytes(0, scaled, sizeof scaled));
}
