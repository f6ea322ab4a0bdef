/* Two tasks and an idle one, which a timer preempts in turn. See docs/boards.md. */
#include <stdint.h>

#ifndef TICK_CYCLES
#define TICK_CYCLES 5000
#endif
#ifndef ROUNDS
#define ROUNDS 40
#endif

#define VIC ((volatile uint32_t *)0x10140000)
#define TIMER ((volatile uint32_t *)0x101E2000)
#define UART ((volatile uint32_t *)0x101F1000)

enum { TASKS = 3, TIMER_LINE = 4, SYSTEM_MODE = 0x1F, THUMB = 0x20 };

struct task {
    uint32_t registers[16], status;
    volatile uint32_t wakes_at, result;
    uint64_t stack[32];
};

static struct task tasks[TASKS]; /* the first is main, which runs when no other can */
struct task *running = tasks;
static volatile uint32_t ticks;
static uint8_t samples[256];

void power_off(void);

static void on_tick(void)
{
    TIMER[3] = 1;
    ticks++;
    struct task *next = running;
    for (int tries = 1; tries < TASKS; tries++) {
        next = next == &tasks[TASKS - 1] ? &tasks[1] : next + 1;
        if (next->wakes_at <= ticks) {
            running = next;
            return;
        }
    }
    running = tasks;
}

__attribute__((noipa)) void sleep_until(uint32_t tick)
{
    running->wakes_at = tick;
    while (ticks < tick)
        ;
}

__attribute__((noipa)) uint32_t checksum(uint32_t sum)
{
    for (unsigned i = 0; i < sizeof samples; i++)
        sum = (sum ^ samples[i]) * 33 + (sum >> 27);
    return sum;
}

__attribute__((noipa)) uint32_t scramble(uint32_t state)
{
    for (int i = 0; i < 500; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    return state;
}

static void run_task(uint32_t (*work)(uint32_t), struct task *task)
{
    uint32_t value = 1;
    for (int round = 1; round <= ROUNDS; round++) {
        value = work(value);
        if (round % 10 == 0)
            sleep_until(ticks + 3);
    }
    task->result = value;
    sleep_until(UINT32_MAX);
}

static void start(struct task *task, uint32_t (*work)(uint32_t))
{
    task->registers[0] = (uint32_t)work;
    task->registers[1] = (uint32_t)task;
    task->registers[13] = (uint32_t)(task + 1);
    task->registers[15] = (uint32_t)run_task & ~1u;
    task->status = SYSTEM_MODE | ((uint32_t)run_task & 1) * THUMB;
}

static void print(uint32_t value)
{
    for (int shift = 28; shift >= 0; shift -= 4)
        UART[0] = "0123456789abcdef"[value >> shift & 15];
    UART[0] = '\n';
}

int main(void)
{
    for (unsigned i = 0; i < sizeof samples; i++)
        samples[i] = i * i;
    start(&tasks[1], checksum);
    start(&tasks[2], scramble);
    VIC[0x100 / 4] = (uint32_t)on_tick;
    VIC[0x200 / 4] = 0x20 | TIMER_LINE;
    VIC[0x10 / 4] = 1 << TIMER_LINE;
    TIMER[0] = TICK_CYCLES;
    TIMER[2] = 0xE2;

    while (!tasks[1].result || !tasks[2].result)
        ;
    print(tasks[1].result);
    print(tasks[2].result);
    power_off();
}
