/* Runs a small job, asks the profiler where the time went, and prints the answer. */
#include "profiler.h"

#define PROFILER ((profiler_registers *)0x10000000)
#define UART (*(volatile uint32_t *)0x20000000)

__attribute__((noipa)) static uint32_t mix(uint32_t sum, uint32_t n) { return (sum << 1) ^ n; }

__attribute__((noipa)) static uint32_t fold(uint32_t sum) { return sum ^ (sum >> 16); }

__attribute__((noipa)) static uint32_t checksum(uint32_t count) {
    uint32_t sum = 0;
    for (uint32_t n = 0; n < count; n++) sum = n % 8 ? mix(sum, n) : fold(sum);
    return sum;
}

static void print(const char *text) {
    while (*text) UART = *text++;
}

static void print_line(const char *name, const uint32_t *values, uint32_t count) {
    print(name);
    for (const uint32_t *value = values; value < values + count; value++) {
        print(" 0x");
        for (int shift = 12; shift >= 0; shift -= 4) UART = "0123456789abcdef"[*value >> shift & 15];
    }
    print("\r\n");
}

int main(void) {
    PROFILER->threshold = 100;
    PROFILER->control = PROFILER_CONTROL_INTERRUPT_ENABLE;
    profiler_start(PROFILER);
    uint32_t sum = checksum(200);
    profiler_freeze(PROFILER);

    uint32_t head, path[PROFILER_PATH_LENGTH], dropped = PROFILER->dropped;
    uint32_t back_edges = profiler_hottest(PROFILER, &head);
    uint32_t length = profiler_walk(PROFILER, head, path);
    print_line("checksum", &sum, 1);
    print_line("dropped", &dropped, 1);
    print_line("hottest loop", &head, 1);
    print_line("back edges", &back_edges, 1);
    print_line(PROFILER->status & PROFILER_STATUS_PATH_CLOSED ? "closed path" : "open path", path,
               length);
    print("done\r\n");
    for (;;) {}
}

__attribute__((naked, section(".reset"))) void reset(void) {
    __asm__("la sp, stack_top\n j main");
}
