/* mgba_host ROM COUNT: runs COUNT instructions in mGBA, and prints the cycles and r0 to r14. */
#include <mgba/flags.h>

#include <mgba/core/core.h>
#include <mgba/core/log.h>
#include <mgba/core/timing.h>
#include <mgba/gba/core.h>
#include <stdio.h>
#include <stdlib.h>

static void ignore(struct mLogger *logger, int category, enum mLogLevel level, const char *format,
                   va_list arguments)
{
}

int main(int argc, char **argv)
{
    static struct mLogger quiet = {.log = ignore};
    mLogSetDefaultLogger(&quiet);
    struct mCore *core = GBACoreCreate();
    if (argc != 3 || !core->init(core))
        return 2;
    mCoreInitConfig(core, NULL);
    mCoreConfigSetValue(&core->config, "idleOptimization", "ignore");
    mCoreLoadForeignConfig(core, &core->config);
    core->opts.skipBios = true;
    if (!mCoreLoadFile(core, argv[1]))
        return 2;
    core->reset(core);

    uint32_t start = mTimingCurrentTime(core->timing);
    for (long left = atol(argv[2]); left; left--)
        core->step(core);
    printf("%u", mTimingCurrentTime(core->timing) - start);
    for (int number = 0; number < 15; number++) {
        char name[4];
        uint32_t value;
        sprintf(name, "r%d", number);
        core->readRegister(core, name, &value);
        printf(" %u", value);
    }
    return 0;
}
