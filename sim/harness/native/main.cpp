// The Verilator simulator's main program. It serves cocotb's callbacks in the order of IEEE 1800
// section 4.4. Unlike cocotb's own, it also lets Python run a shell's request in a loop that
// polls no callbacks at all.
#include <algorithm>
#include <string>
#include <utility>

#include "Vtop.h"
#include "Vtop___024root.h"
#include "buffers.h"
#include "verilated_vpi.h"
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

extern "C" void vlog_startup_routines_bootstrap();

namespace {

constexpr uint64_t kNever = ~uint64_t{0};
constexpr uint64_t kHalfPeriod = 5;  // nanoseconds

VerilatedContext* context;
Vtop* top;

#if VM_TRACE
VerilatedFstC* waves;

void open_waves() {
    const std::string option = context->commandArgsPlusMatch("waves=");
    if (option.empty()) return;
    waves = new VerilatedFstC;
    top->trace(waves, 99);
    waves->open(option.substr(option.find('=') + 1).c_str());
}

void record_waves() {
#if HARNESS_SHELLS
    static bool was_recording;  // one dump more shows `recording` fall
    const bool recording = top->rootp->top__DOT__recording;
    if (!(std::exchange(was_recording, recording) || recording)) return;
#endif
    if (waves) waves->dump(context->time());
}

void close_waves() {
    if (waves) waves->close();
}
#else
void open_waves() {}
void record_waves() {}
void close_waves() {}
#endif

void report_changes() {
    while (VerilatedVpi::callValueCbs()) {}
}

void apply_writes() {
    VerilatedVpi::doInertialPuts();
    report_changes();
}

void settle_time_step() {
    do {
        top->eval();
        VerilatedVpi::clearEvalNeeded();
        apply_writes();
        if (VerilatedVpi::evalNeeded()) continue;
        VerilatedVpi::callCbs(cbReadWriteSynch);
        apply_writes();
    } while (VerilatedVpi::evalNeeded());
    VerilatedVpi::callCbs(cbReadOnlySynch);
}

bool begin_next_time_step() {
    const uint64_t own = top->eventsPending() ? top->nextTimeSlot() : kNever;
    const uint64_t next = std::min<uint64_t>(own, VerilatedVpi::cbNextDeadline());
    if (next == kNever || context->gotFinish()) return false;
    record_waves();
    context->time(std::max(next, context->time()));  // a request may have run past a timer
    VerilatedVpi::callCbs(cbNextSimTime);
    VerilatedVpi::callTimedCbs();
    report_changes();
    return true;
}

}  // namespace

#if HARNESS_SHELLS
// Python runs only in callbacks, between evaluations, so it is safe to evaluate from here.
// Returns whether the shell finished its request.
extern "C" int harness_serve(int shell) {
    top->request ^= 1u << shell;
    top->eval_step();
    while (top->done != top->request) {
        if (context->gotFinish()) return false;
        for (const bool level : {true, false}) {
            record_waves();
            context->timeInc(kHalfPeriod);
            top->tick = level;
            top->eval_step();
        }
    }
    return true;
}
#endif

int main(int argc, char** argv) {
    context = Verilated::defaultContextp();
    context->commandArgs(argc, argv);
    context->threads(1);
    context->traceEverOn(VM_TRACE);
    context->fatalOnVpiError(false);  // cocotb probes for features
    top = new Vtop(context, "");
    open_waves();
    top->eval();  // jobs start with the initial values in place

    vlog_startup_routines_bootstrap();
    VerilatedVpi::callCbs(cbStartOfSimulation);
    do settle_time_step();
    while (begin_next_time_step());

    record_waves();
    top->final();
    VerilatedVpi::callCbs(cbEndOfSimulation);
    close_waves();
    return 0;
}
