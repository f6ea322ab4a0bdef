// What the firmware's parts share. stubs.py writes the lists, and link.py defines the capitals.
#include <stdint.h>

typedef uint32_t word;

#define REGISTER(address) (*(volatile word *)(address))
#define EACH(name, list) for (typeof(&list[0]) name = list; name != list##_end; name++)
#define LIST(type, name) extern type name[], name##_end[]

extern word started_at;

static inline word clocks(void)
{
    word count;
    __asm__ volatile("csrr %0, mcycle" : "=r"(count));
    return count;
}
