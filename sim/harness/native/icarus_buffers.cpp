// The shared buffers as system functions, for Icarus. See harness.sv.
#include <vpi_user.h>

#include "buffers.h"

namespace {

struct Arguments {
    unsigned values[4] = {};

    Arguments() {
        vpiHandle arguments = vpi_iterate(vpiArgument, vpi_handle(vpiSysTfCall, nullptr));
        unsigned* next = values;
        while (vpiHandle argument = vpi_scan(arguments)) {
            s_vpi_value value = {vpiIntVal};
            vpi_get_value(argument, &value);
            *next++ = value.value.integer;
        }
    }

    unsigned operator[](int index) const { return values[index]; }
};

PLI_INT32 answer(unsigned result) {
    s_vpi_value value = {vpiIntVal};
    value.value.integer = result;
    vpi_put_value(vpi_handle(vpiSysTfCall, nullptr), &value, nullptr, vpiNoDelay);
    return 0;
}

void define(PLI_INT32 type, const char* name, PLI_INT32 (*call)(PLI_BYTE8*)) {
    s_vpi_systf_data data = {type, vpiIntFunc, name, call};
    vpi_register_systf(&data);
}

void define_all() {
    define(vpiSysFunc, "$harness_size",
           [](PLI_BYTE8*) { return answer(harness_size(Arguments()[0])); });
    define(vpiSysFunc, "$harness_read32", [](PLI_BYTE8*) {
        const Arguments given;
        return answer(harness_read32(given[0], given[1]));
    });
    define(vpiSysTask, "$harness_write", [](PLI_BYTE8*) {
        const Arguments given;
        harness_write(given[0], given[1], given[2], given[3]);
        return 0;
    });
}

}  // namespace

void (*vlog_startup_routines[])() = {define_all, nullptr};
