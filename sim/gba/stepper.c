/* Steps libmgba an instruction at a time, and books each cycle: to a function, the BIOS, DMA or
 * waiting. It returns to library.py at each vertical blank, and whenever the guest needs the host.
 *
 * The guest waits while it is halted, and while it goes round a short loop that leaves the
 * registers and work RAM as they were, such as one that polls VCOUNT or an interrupt's flag.
 */
#include <mgba/flags.h>

#include <mgba-util/vfs.h>
#include <mgba/core/core.h>
#include <mgba/gba/core.h>
#include <mgba/internal/arm/isa-inlines.h>
#include <mgba/internal/gba/gba.h>

#define LONGEST_WAIT_LOOP 128 /* instructions; more would take short repeated work for waiting */
#define LOOP_HEADS 64
#define MAX_NOTES 32
#define MAX_TRAPS 8
#define WIDTH 240
#define HEIGHT 160

enum stop {
    RUNNING, LIMIT, FRAME, TRAP, SEMIHOSTING, HOST_PORT, MESSAGE, UNDEFINED, WILD_JUMP, NEW_STATE
};

struct note {
    const char *format;
    uint64_t count;
    uint32_t address, level;
    char text[128];
};

/* library.py mirrors this, and `note`. */
struct shared {
    uint64_t cycles, idle_cycles, bios_cycles, dma_cycles, instructions;
    uint32_t *registers;
    uint32_t next_address, last_address, value, host_port, lowest_sp, stack_floor;
    uint32_t waited, bypass, interrupts, note_count, trap_count, traps[MAX_TRAPS];
    uint32_t fast_start, fast_size, fast_waits[4]; /* N and S, for 16 bits and for 32 */
    struct note notes[MAX_NOTES];
    char message[260];
    uint32_t pixels[WIDTH * HEIGHT];
};

struct call {
    struct call *next;
    uint64_t count;
    uint32_t caller;
};

struct function {
    uint32_t start, end;
    uint64_t cycles;
    struct call *calls;
    bool entered[2]; /* in ARM state, and in Thumb */
};

struct loop_head {
    uint32_t registers[17];
    uint64_t memory, instructions;
};

struct console {
    struct shared shared;
    struct mCore *core;
    struct GBA *gba;
    struct ARMCore *cpu;
    struct ARMMemory memory; /* libmgba's own callbacks */
    struct ARMInterruptHandler handlers;
    enum stop stop;
    uint32_t rom_size, frame, clock;

    struct function *functions, *function, *caller;
    uint32_t function_count, low, high;
    uint64_t *account, unnamed_cycles;

    struct loop_head heads[LOOP_HEADS];
    uint64_t memory_digest, waits_until, frame_began; /* the last two count instructions */
    uint32_t wait_head, wait_length;
    bool was_waiting;
};

static _Thread_local struct console *current;

/* Messages */

static void take_note(struct mLogger *logger, int category, enum mLogLevel level,
                      const char *format, va_list values)
{
    if (!current)
        return;
    struct shared *shared = &current->shared;
    if (category == _mLOG_CAT_GBA_DEBUG) {
        vsnprintf(shared->message, sizeof shared->message, format, values);
        current->stop = MESSAGE;
        return;
    }
    if (!(level & (mLOG_FATAL | mLOG_ERROR | mLOG_STUB | mLOG_GAME_ERROR)))
        return;
    struct note *note = shared->notes, *end = note + shared->note_count;
    while (note < end && note->format != format)
        note++;
    if (note == shared->notes + MAX_NOTES)
        return;
    if (note == end) {
        shared->note_count++;
        *note = (struct note){format, 0, shared->last_address, level};
        vsnprintf(note->text, sizeof note->text, format, values);
    }
    note->count++;
}

static void arm_swi(struct ARMCore *cpu, int comment)
{
    if (comment == 0x123456)
        current->stop = SEMIHOSTING;
    else
        current->handlers.swi32(cpu, comment);
}

static void thumb_swi(struct ARMCore *cpu, int comment)
{
    if (comment == 0xAB)
        current->stop = SEMIHOSTING;
    else
        current->handlers.swi16(cpu, comment);
}

static void undefined(struct ARMCore *cpu, uint32_t opcode)
{
    current->stop = UNDEFINED;
    current->shared.value = opcode;
}

/* Stores. The digest of work RAM is a sum over its words, so putting a value back restores it. */

static uint32_t *work_ram(uint32_t address)
{
    struct GBAMemory *memory = &current->gba->memory;
    switch (address >> BASE_OFFSET) {
    case REGION_WORKING_RAM:
        return memory->wram + address % SIZE_WORKING_RAM / 4;
    case REGION_WORKING_IRAM:
        return memory->iwram + address % SIZE_WORKING_IRAM / 4;
    }
    return NULL;
}

static uint64_t digest_words(uint32_t address, unsigned count)
{
    uint64_t sum = 0;
    for (address &= ~3; count--; address += 4) {
        const uint32_t *word = work_ram(address);
        if (word) {
            uint64_t mixed = ((uint64_t)address << 32 | *word) * 0x9E3779B97F4A7C15u;
            sum += mixed ^ mixed >> 29;
        }
    }
    return sum;
}

static void after_store(uint32_t address, unsigned count, uint64_t before)
{
    if (current->gba->performingDMA)
        return;
    current->memory_digest += work_ram(address) ? digest_words(address, count) - before : 1;
}

#define STORE(bits)                                                                                \
    static void store##bits(struct ARMCore *cpu, uint32_t address, int##bits##_t value,            \
                            int *cycles)                                                           \
    {                                                                                              \
        uint64_t before = digest_words(address, 1);                                                \
        current->memory.store##bits(cpu, address, value, cycles);                                  \
        after_store(address, 1, before);                                                           \
        if (bits == 32 && address == current->shared.host_port) {                                  \
            current->stop = HOST_PORT;                                                             \
            current->shared.value = value;                                                         \
        }                                                                                          \
    }
STORE(8)
STORE(16)
STORE(32)

static uint32_t store_multiple(struct ARMCore *cpu, uint32_t base, int mask,
                               enum LSMDirection direction, int *cycles)
{
    unsigned count = __builtin_popcount(mask);
    uint32_t first = direction & LSM_D ? base - 4 * count : base;
    first += direction == LSM_IB || direction == LSM_DA ? 4 : 0;
    uint64_t before = digest_words(first, count);
    uint32_t result = current->memory.storeMultiple(cpu, base, mask, direction, cycles);
    after_store(first, count, before);
    return result;
}

/* A stretch of the cartridge that is timed as RAM, to learn what its code would gain there. */

static bool is_fast(uint32_t address)
{
    return address - current->shared.fast_start < current->shared.fast_size;
}

static void retime(struct ARMCore *cpu, uint32_t address)
{
    const uint32_t *waits = current->shared.fast_waits;
    struct GBAMemory *memory = &current->gba->memory;
    bool fast = is_fast(address);
    int region = address >> BASE_OFFSET;
    memory->prefetch = false;
    cpu->memory.activeNonseqCycles16 = fast ? waits[0] : memory->waitstatesNonseq16[region];
    cpu->memory.activeSeqCycles16 = fast ? waits[1] : memory->waitstatesSeq16[region];
    cpu->memory.activeNonseqCycles32 = fast ? waits[2] : memory->waitstatesNonseq32[region];
    cpu->memory.activeSeqCycles32 = fast ? waits[3] : memory->waitstatesSeq32[region];
}

static void enter_region(struct ARMCore *cpu, uint32_t address)
{
    current->memory.setActiveRegion(cpu, address);
    retime(cpu, address);
}

static uint32_t load_word(struct ARMCore *cpu, uint32_t address, int *cycles)
{
    if (!cycles || !is_fast(address))
        return current->memory.load32(cpu, address, cycles);
    *cycles += 2 + current->shared.fast_waits[2];
    return current->memory.load32(cpu, address, NULL);
}

/* Accounts */

static bool is_waiting(const struct console *console)
{
    return console->shared.instructions < console->waits_until;
}

static void book(struct console *console, uint64_t *account)
{
    uint32_t now = console->gba->timing.masterCycles + console->cpu->cycles;
    uint32_t spent = now - console->clock;
    console->clock = now;
    console->shared.cycles += spent;
    *account += spent;
}

static uint32_t next_address(struct ARMCore *cpu)
{
    return cpu->gprs[ARM_PC] - _ARMInstructionLength(cpu);
}

static void locate(struct console *console, uint32_t address)
{
    uint32_t low = 0, high = console->function_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (console->functions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct function *next = console->functions + low;
    bool is_last = low == console->function_count;
    console->function = NULL;
    if (address < SIZE_BIOS) {
        console->caller = NULL;
        console->account = &console->shared.bios_cycles;
        console->low = 0, console->high = SIZE_BIOS;
    } else if (!is_last && next->start <= address) {
        console->function = console->caller = next;
        console->account = &next->cycles;
        console->low = next->start, console->high = next->end;
    } else {
        console->account = &console->unnamed_cycles;
        console->low = low ? next[-1].end : SIZE_BIOS;
        console->high = is_last ? UINT32_MAX : next->start;
    }
}

static void count_call(struct function *callee, uint32_t caller)
{
    struct call **link = &callee->calls;
    while (*link && (*link)->caller != caller)
        link = &(*link)->next;
    if (!*link && !(*link = calloc(1, sizeof **link)))
        abort();
    (*link)->caller = caller;
    (*link)->count++;
}

/* At the target of a backward jump. A wait goes on through a new value of a polled register, and
 * after an interrupt, for as long as the loop keeps its length. */
static void look_for_wait(struct console *console, uint32_t address)
{
    struct loop_head *head = &console->heads[address / 2 % LOOP_HEADS];
    uint64_t now = console->shared.instructions, length = now - head->instructions;
    bool same_memory = head->memory == console->memory_digest;
    if (same_memory && length <= LONGEST_WAIT_LOOP &&
        !memcmp(head->registers, &console->cpu->regs, sizeof head->registers)) {
        console->wait_head = address;
        console->wait_length = length;
        console->waits_until = now + length;
        /* The wait for this frame's own beginning lasts an iteration or two into it. */
        console->shared.waited |= now - console->frame_began > 3 * length;
    } else if (address == console->wait_head) {
        if (console->was_waiting || (same_memory && now <= console->waits_until))
            console->waits_until = now + console->wait_length;
        console->was_waiting = false;
    }
    memcpy(head->registers, &console->cpu->regs, sizeof head->registers);
    head->memory = console->memory_digest;
    head->instructions = now;
}

static bool holds_code(const struct console *console, uint32_t address)
{
    int region = address >> BASE_OFFSET;
    if (region >= REGION_CART0)
        return region < REGION_CART_SRAM && address % SIZE_CART0 < console->rom_size;
    return region >= REGION_WORKING_RAM && region != REGION_IO;
}

static void run_events(struct console *console)
{
    struct ARMCore *cpu = console->cpu;
    struct shared *shared = &console->shared;
    bool halted = cpu->halted, waits = halted || is_waiting(console);
    cpu->irqh.processEvents(cpu);
    book(console, waits ? &shared->idle_cycles : &shared->dma_cycles);
    if (next_address(cpu) != shared->next_address) {
        shared->interrupts++;
        console->was_waiting |= is_waiting(console);
        console->waits_until = 0;
        locate(console, shared->next_address = next_address(cpu));
    }
    if (console->gba->video.frameCounter != console->frame) {
        console->frame = console->gba->video.frameCounter;
        console->frame_began = shared->instructions;
        shared->waited |= halted;
        console->stop = FRAME;
    }
}

static void run_instruction(struct console *console)
{
    struct ARMCore *cpu = console->cpu;
    struct shared *shared = &console->shared;
    uint32_t source = shared->last_address = shared->next_address;
    uint32_t sp = cpu->gprs[ARM_SP];
    enum PrivilegeMode mode = cpu->privilegeMode;
    if (shared->fast_size)
        retime(cpu, source);
    ARMRun(cpu);
    book(console, is_waiting(console) ? &shared->idle_cycles : console->account);
    shared->instructions++;
    shared->waited |= cpu->halted;

    uint32_t address = shared->next_address = next_address(cpu), new_sp = cpu->gprs[ARM_SP];
    if (new_sp < shared->lowest_sp && new_sp < sp && new_sp > shared->stack_floor &&
        mode == cpu->privilegeMode && mode != MODE_IRQ && source >= SIZE_BIOS)
        shared->lowest_sp = new_sp;
    if (address <= source)
        look_for_wait(console, address);
    if (address - console->low < console->high - console->low)
        return;
    struct function *caller = console->caller;
    locate(console, address);
    struct function *function = console->function;
    if (!function)
        return;
    if (caller && caller != function && address == function->start)
        count_call(function, caller->start);
    if (!function->entered[cpu->executionMode] && console->stop == RUNNING) {
        function->entered[shared->value = cpu->executionMode] = true;
        console->stop = NEW_STATE;
    }
}

static void check_jump(struct console *console)
{
    uint32_t address = console->shared.next_address;
    bool restarts = address == BASE_RESET && console->shared.last_address >= SIZE_BIOS;
    if (address < SIZE_BIOS ? restarts : !holds_code(console, address))
        console->stop = WILD_JUMP;
}

/* What library.py calls */

enum stop console_run(struct console *console, uint64_t cycle_limit)
{
    struct ARMCore *cpu = console->cpu;
    struct shared *shared = &console->shared;
    current = console;
    for (console->stop = RUNNING; console->stop == RUNNING;) {
        if (shared->cycles >= cycle_limit) {
            console->stop = LIMIT;
        } else if (cpu->cycles >= cpu->nextEvent) {
            run_events(console);
        } else {
            for (uint32_t n = 0; n < shared->trap_count && !shared->bypass; n++)
                if (shared->traps[n] == shared->next_address)
                    console->stop = TRAP;
            if (console->stop == TRAP)
                break;
            shared->bypass = false;
            run_instruction(console);
            if (!console->function)
                check_jump(console);
        }
    }
    current = NULL;
    return console->stop;
}

/* `bounds` has the start and the end of each function, in order. A `.gba` file has no `entry`. */
struct console *console_open(const char *rom, size_t rom_size, uint32_t entry, const char *save,
                             size_t save_size, const uint32_t *bounds, uint32_t function_count)
{
    static struct mLogger logger = {.log = take_note};
    mLogSetDefaultLogger(&logger);
    struct console *console = calloc(1, sizeof *console);
    if (!console || !(console->functions = calloc(function_count + 1, sizeof(struct function))))
        abort();
    console->rom_size = rom_size;
    console->function_count = function_count;
    for (uint32_t n = 0; n < function_count; n++)
        console->functions[n] = (struct function){bounds[2 * n], bounds[2 * n + 1]};

    struct mCore *core = console->core = GBACoreCreate();
    core->init(core);
    mCoreInitConfig(core, NULL);
    core->opts.skipBios = true;
    core->rtc.override = RTC_FAKE_EPOCH; /* a cartridge's clock counts frames from 2000 */
    core->rtc.value = 946684800000;
    core->setVideoBuffer(core, console->shared.pixels, WIDTH);
    struct GBA *gba = console->gba = core->board;
    struct ARMCore *cpu = console->cpu = core->cpu;
    struct VFile *image = VFileMemChunk(rom, rom_size);
    entry ? GBALoadROM(gba, image) : core->loadROM(core, image);
    core->loadSave(core, VFileMemChunk(save, save_size));
    core->reset(core);
    gba->idleOptimization = IDLE_LOOP_IGNORE;
    gba->hardCrash = false;
    gba->allowOpposingDirections = true;

    console->memory = cpu->memory;
    console->handlers = cpu->irqh;
    cpu->memory.store8 = store8;
    cpu->memory.store16 = store16;
    cpu->memory.store32 = store32;
    cpu->memory.storeMultiple = store_multiple;
    cpu->irqh.swi16 = thumb_swi;
    cpu->irqh.swi32 = arm_swi;
    cpu->irqh.hitIllegal = cpu->irqh.hitStub = undefined;
    console->shared.registers = (uint32_t *)cpu->gprs;
    return console;
}

/* Once RAM and `shared` are filled in. */
void console_start(struct console *console, uint32_t entry)
{
    struct ARMCore *cpu = console->cpu;
    if (entry) {
        cpu->gprs[ARM_PC] = entry;
        _ARMSetMode(cpu, entry & 1);
        entry & 1 ? ThumbWritePC(cpu) : ARMWritePC(cpu);
    }
    if (console->shared.fast_size) {
        cpu->memory.setActiveRegion = enter_region;
        cpu->memory.load32 = load_word;
    }
    console->clock = console->gba->timing.masterCycles + cpu->cycles;
    console->frame = console->gba->video.frameCounter;
    locate(console, console->shared.next_address = next_address(cpu));
}

void console_close(struct console *console)
{
    for (uint32_t n = 0; n < console->function_count; n++)
        for (struct call *call = console->functions[n].calls, *next; call; call = next) {
            next = call->next;
            free(call);
        }
    mCoreConfigDeinit(&console->core->config);
    console->core->deinit(console->core);
    free(console->functions);
    free(console);
}

void console_set_keys(struct console *console, uint32_t keys)
{
    console->core->setKeys(console->core, keys);
}

/* Draws a whole picture from video memory as it is now, in place of the next one's scanlines. */
void console_draw_settled(struct console *console)
{
    struct GBAVideo *video = &console->gba->video;
    for (int y = 0; y < HEIGHT; y++)
        video->renderer->drawScanline(video->renderer, y);
    video->renderer->finishFrame(video->renderer);
    video->frameskipCounter = 1;
}

/* Whether it is halted, or at a branch to itself, and no interrupt can come. */
bool console_is_stuck(struct console *console)
{
    const uint16_t *io = console->gba->memory.io;
    uint16_t enabled = io[0x200 / 2], master = io[0x208 / 2] & 1;
    if (console->cpu->halted)
        return !enabled;
    bool spins = is_waiting(console) && console->wait_length == 1;
    return spins && (!enabled || !master || console->cpu->cpsr.i);
}

/* RAM, or if it is only to be read the cartridge too. NULL for any other range. */
void *console_memory(struct console *console, uint32_t address, uint32_t length, bool writes)
{
    struct GBAMemory *memory = &console->gba->memory;
    struct GBAVideo *video = &console->gba->video;
    const struct {
        uint32_t start, size;
        void *bytes;
    } memories[] = {
        {BASE_WORKING_RAM, SIZE_WORKING_RAM, memory->wram},
        {BASE_WORKING_IRAM, SIZE_WORKING_IRAM, memory->iwram},
        {BASE_PALETTE_RAM, SIZE_PALETTE_RAM, video->palette},
        {BASE_VRAM, SIZE_VRAM, video->vram},
        {BASE_OAM, SIZE_OAM, &video->oam},
        {BASE_CART0, writes ? 0 : memory->romSize, memory->rom},
    };
    if (address >> BASE_OFFSET == REGION_WORKING_RAM)
        address = BASE_WORKING_RAM + address % SIZE_WORKING_RAM;
    if (address >> BASE_OFFSET == REGION_WORKING_IRAM)
        address = BASE_WORKING_IRAM + address % SIZE_WORKING_IRAM;
    for (size_t n = 0; n < sizeof memories / sizeof *memories; n++) {
        uint32_t offset = address - memories[n].start;
        if (offset < memories[n].size && length <= memories[n].size - offset)
            return (char *)memories[n].bytes + offset;
    }
    return NULL;
}

/* Rows of a function's start, its caller's or 0, and the calls or else its cycles. Returns how
 * many there are, which may be more than `room`. */
size_t console_profile(struct console *console, uint64_t (*rows)[3], size_t room)
{
    size_t count = 0;
    for (uint32_t n = 0; n < console->function_count; n++) {
        struct function *function = &console->functions[n];
        struct call own = {function->calls, function->cycles, 0};
        for (struct call *call = &own; call; call = call->next)
            if (call->count && count++ < room)
                memcpy(rows[count - 1], (uint64_t[]){function->start, call->caller, call->count},
                       sizeof *rows);
    }
    return count;
}

/* Copies up to `room` bytes of the cartridge's save memory, and returns its size. */
size_t console_save(struct console *console, char *bytes, size_t room)
{
    void *copy = NULL;
    size_t size = console->core->savedataClone(console->core, &copy);
    if (copy)
        memcpy(bytes, copy, size < room ? size : room);
    free(copy);
    return size;
}
