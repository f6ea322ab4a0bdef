/* The paper's own profiler (Yoshida 4.2), all in software on the DAP. The branch-trace interrupt
 * runs the selector and the compressor; a second task updates the tables and walks the hot paths.
 * monitor.py defines the sizes, from the hardware's, and reads the tables back. */
#include <stdbool.h>
#include <stdint.h>

enum { BRANCH, CALL, RETURN, RESUME };
enum { SPREAD = 4, LONGEST_CALL = 4, TASK_STACK_WORDS = 1024 };

typedef struct {
    uint32_t start, source, target, kind, count;
} Edge;

typedef struct {
    uint32_t address, count, raised;
    uint32_t closed, length, blocks[PATH_LENGTH];
} Head;

Edge edges[EDGE_SETS * EDGE_WAYS];
Head heads[HEAD_SETS * HEAD_WAYS];

static Edge slots[COMPRESSOR_DEPTH], queue[QUEUE_DEPTH];
static uint32_t block_start, oldest_slot, window_events, queued, since_ageing;
static uint32_t task_stack[TASK_STACK_WORDS], *task_sp, *handler_sp;

void switch_task(uint32_t **save, uint32_t *resume);

/* The interrupt handler. */

static void send(Edge *slot) {
    if (!slot->count) return;
    queue[queued] = *slot;
    slot->count = 0;
    if (++queued == QUEUE_DEPTH) switch_task(&handler_sp, task_sp);
}

static void send_all(void) {
    for (int n = 0; n < COMPRESSOR_DEPTH; n++) send(&slots[n]);
}

void on_branch(uint32_t source, uint32_t target, uint32_t kind) {
    uint32_t start = block_start;
    block_start = target;
    if (kind == RESUME) return;
    if (++window_events % COMPRESSOR_WINDOW == 0) send_all();
    for (Edge *slot = slots; slot < slots + COMPRESSOR_DEPTH; slot++) {
        if (slot->start == start && slot->target == target && slot->source == source &&
            slot->kind == kind) {
            slot->count++;
            return;
        }
    }
    Edge *slot = &slots[oldest_slot++ % COMPRESSOR_DEPTH];
    send(slot);
    *slot = (Edge){start, source, target, kind, 1};
}

void flush(void) {
    send_all();
    switch_task(&handler_sp, task_sp);
}

/* The profiler task. */

static uint32_t hash(uint32_t address) { return address * 0x9e3779b1u >> 16; }

/* The edges out of one block lie in SPREAD neighbouring sets. */
static Edge *edges_of(uint32_t block) {
    return &edges[hash(block) % (EDGE_SETS / SPREAD) * SPREAD * EDGE_WAYS];
}

static void count_edge(const Edge *message) {
    Edge *set = edges_of(message->start) + hash(message->target) % SPREAD * EDGE_WAYS;
    Edge *lowest = set;
    for (Edge *edge = set; edge < set + EDGE_WAYS; edge++) {
        if (edge->start == message->start && edge->target == message->target &&
            edge->source == message->source && edge->kind == message->kind) {
            edge->count += message->count;
            return;
        }
        if (edge->count < lowest->count) lowest = edge;
    }
    *lowest = *message;
}

static Head *count_head(const Edge *message) {
    Head *set = &heads[hash(message->target) % HEAD_SETS * HEAD_WAYS], *lowest = set;
    for (Head *head = set; head < set + HEAD_WAYS; head++) {
        if (head->address == message->target) {
            head->count += message->count;
            return head;
        }
        if (head->count < lowest->count) lowest = head;
    }
    lowest->address = message->target;
    lowest->count = message->count;
    lowest->raised = lowest->length = 0;
    return lowest;
}

static const Edge *heaviest(uint32_t block, const Edge *call) {
    const Edge *first = edges_of(block), *best = 0;
    for (const Edge *edge = first; edge < first + SPREAD * EDGE_WAYS; edge++) {
        if (edge->start != block || !edge->count) continue;
        if (edge->kind == RETURN && call && edge->target - call->source - 1 >= LONGEST_CALL)
            continue;
        if (!best || edge->count > best->count ||
            (edge->count == best->count && edge->target < best->target))
            best = edge;
    }
    return best;
}

/* Method 2. A context is the path's length just after the innermost open call, or 0. */
static void walk(Head *head) {
    const Edge *taken[PATH_LENGTH];
    uint32_t contexts[PATH_LENGTH], block = head->address, context = 0, depth = 0;
    head->closed = head->length = 0;
    while (head->length < PATH_LENGTH) {
        const Edge *edge = heaviest(block, context ? taken[context - 1] : 0);
        if (!edge) return;
        uint32_t step = head->length++;
        taken[step] = edge;
        contexts[step] = context;
        head->blocks[step] = block;
        block = edge->target;
        if (edge->kind == CALL) {
            if (depth++ == CALL_DEPTH) return;
            context = head->length;
        } else if (edge->kind == RETURN) {
            if (depth-- == 0) return;
            context = contexts[context - 1];
        }
        for (uint32_t earlier = 0; earlier <= step; earlier++) {
            if (head->blocks[earlier] == block && contexts[earlier] == context) {
                head->closed = earlier == 0;
                return;
            }
        }
    }
}

static void age(void) {
    for (int n = 0; n < EDGE_SETS * EDGE_WAYS; n++) edges[n].count -= edges[n].count / 2;
    for (int n = 0; n < HEAD_SETS * HEAD_WAYS; n++) {
        heads[n].count -= heads[n].count / 2;
        heads[n].raised = false;
    }
}

static void profiler_task(void) {
    for (;;) {
        for (const Edge *message = queue; message < queue + queued; message++) {
            count_edge(message);
            if (message->kind == BRANCH && message->target <= message->source) {
                Head *head = count_head(message);
                if (head->count >= THRESHOLD && !head->raised) {
                    head->raised = true;
                    walk(head);
                }
            }
            if (AGEING_PERIOD && (since_ageing += message->count) >= AGEING_PERIOD) {
                since_ageing = 0;
                age();
            }
        }
        queued = 0;
        switch_task(&task_sp, handler_sp);
    }
}

/* The task starts as if it had called switch_task, which saves r4 to r11 and the return address. */
void create_task(void) {
    task_stack[TASK_STACK_WORDS - 1] = (uint32_t)profiler_task;
    task_sp = &task_stack[TASK_STACK_WORDS - 9];
}
