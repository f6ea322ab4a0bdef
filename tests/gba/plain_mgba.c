/* plain_mgba ROM FRAMES: prints each frame's CRC, and on stderr whatever mGBA complains of. */
#include <mgba/flags.h>

#include <mgba-util/crc32.h>
#include <mgba/core/core.h>
#include <mgba/core/log.h>
#include <mgba/gba/core.h>

static void complain(struct mLogger *logger, int category, enum mLogLevel level,
                     const char *format, va_list values)
{
    if (level & (mLOG_FATAL | mLOG_ERROR | mLOG_STUB | mLOG_GAME_ERROR))
        vfprintf(stderr, format, values);
}

int main(int argc, char **argv)
{
    static color_t pixels[240 * 160];
    static char picture[240 * 160][3];
    static struct mLogger logger = {.log = complain};
    mLogSetDefaultLogger(&logger);
    struct mCore *core = GBACoreCreate();
    core->init(core);
    mCoreInitConfig(core, NULL);
    core->opts.skipBios = true;
    core->setVideoBuffer(core, pixels, 240);
    if (argc != 3 || !mCoreLoadFile(core, argv[1]))
        return 2;
    core->reset(core);
    for (int left = atoi(argv[2]); left; left--) {
        core->runFrame(core);
        for (int n = 0; n < 240 * 160; n++)
            memcpy(picture[n], pixels + n, 3);
        printf("%u\n", doCrc32(picture, sizeof picture));
    }
    return 0;
}
