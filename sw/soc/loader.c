// Start-up code that loads an image, and keeps true what its regions assume of memory.
#include "firmware.h"

#define MOST_FILLS 8 // of a region's tables; more outlasts more rewrites, and loses more
#define BATCH 32     // table entries in one FILL

struct patch {
    word *site, destination;
    struct region *region; // none for a semihosting call
    word original;
};
struct region {
    word *ready;  // its stubs read this
    word fences;  // a bit for each that covers one of its tables
    word fills;
};
struct table {
    struct region *region;
    word element, base, address, stride, entries, size, is_signed;
};
struct span {
    word start, end;
};

LIST(struct patch, patches);
LIST(struct region, regions);
LIST(struct table, tables);
LIST(struct span, fences); // the first is the program's code and constants
LIST(word, contexts);

word started_at;
void enter_program(void);

static word jump(const struct patch *patch)
{
    word by = patch->destination - (word)patch->site;
    return 0x6f | (by & 0xff000) | (by & 0x800) << 9 | (by & 0x7fe) << 20 | (by & 0x100000) << 11;
}

static void set_fence(word number, struct span span)
{
    REGISTER(FENCE + 8 * number) = span.start;
    REGISTER(FENCE + 8 * number + 4) = span.end;
}

void start_up(void)
{
    started_at = clocks();
    EACH(patch, patches) {
        patch->original = *patch->site;
        *patch->site = jump(patch);
    }
    EACH(context, contexts) REGISTER(DIRECTORY + 4 * (context - contexts)) = *context;
    REGISTER(FORGET) = 0;
    REGISTER(WINDOW) = WINDOW_START;
    REGISTER(WINDOW + 4) = RAM_BYTES;
    for (word number = 1; number < FENCES; number++) set_fence(number, (struct span){0, 0});
    set_fence(0, fences[0]);
    REGISTER(TOUCHED) = 0;
    __asm__ volatile("fence.i" ::: "memory");
    enter_program();
}

// For good. A patch that the program has overwritten is the program's own now.
static void withdraw(struct region *region)
{
    EACH(patch, patches)
        if (patch->region == region && *patch->site == jump(patch)) *patch->site = patch->original;
    __asm__ volatile("fence.i" ::: "memory");
}

static word entry_of(const struct table *table, word index)
{
    void *at = (void *)(table->address + index * table->stride);
    if (table->size == 4) return *(word *)at;
    if (table->size == 2) return table->is_signed ? (word) * (int16_t *)at : *(uint16_t *)at;
    return table->is_signed ? (word) * (int8_t *)at : *(uint8_t *)at;
}

static void fill(const struct table *table)
{
    static volatile word batch[BATCH][4] __attribute__((aligned(16)));
    word count = 0;
    for (word index = 0; index < table->entries; index++) {
        word value = entry_of(table, index);
        word is_last = count == BATCH - 1 || index == table->entries - 1;
        batch[count][0] = TABLE_UNIT | table->element << INDEX_BIT | is_last * LAST_AND_FINAL |
                          (table->base + index) << ADDRESS_BIT | value << VALUE_BIT;
        batch[count++][1] = value >> (32 - VALUE_BIT);
        if (is_last) {
            REGISTER(FILL) = (UNTRANSLATED | (word)batch) / sizeof batch[0];
            (void)REGISTER(STATUS); // waits
            count = 0;
        }
    }
    EACH(other, tables)
        if (other->element == table->element && other->base < table->base + table->entries &&
            table->base < other->base + other->entries &&
            (other->base != table->base || other->address != table->address ||
             other->stride != table->stride || other->size != table->size ||
             other->is_signed != table->is_signed))
            *other->region->ready = 0;
}

// A stub comes here if the core has stored inside a fence, or if its region's tables are not filled.
void attend(word *registers, struct region *wanted)
{
    word touched = REGISTER(TOUCHED);
    EACH(region, regions) {
        if (touched & 1) withdraw(region);
        if (touched & region->fences) *region->ready = 0;
    }
    for (word number = 1; number < FENCES; number++)
        if (touched >> number & 1) set_fence(number, (struct span){0, 0});
    if (!*wanted->ready && !(touched & 1)) {
        if (wanted->fills++ == MOST_FILLS) {
            withdraw(wanted);
        } else {
            EACH(table, tables) if (table->region == wanted) fill(table);
            EACH(fence, fences)
                if (wanted->fences >> (fence - fences) & 1) set_fence(fence - fences, *fence);
            *wanted->ready = 1;
        }
    }
    REGISTER(TOUCHED) = 0;
}
