// The buffers that Python shares with shells. Python calls harness_share through ctypes.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

namespace harness {

struct Buffer {
    uint8_t* bytes;
    uint64_t size;
};

inline std::vector<Buffer> buffers;
inline bool fault;

inline uint8_t* locate(unsigned handle, uint64_t offset, unsigned length) {
    if (handle < buffers.size() && offset + length <= buffers[handle].size)
        return buffers[handle].bytes + offset;
    fault = true;
    return nullptr;
}

}  // namespace harness

extern "C" {

void harness_share(unsigned handle, uint8_t* bytes, uint64_t size) {
    if (handle >= harness::buffers.size()) harness::buffers.resize(handle + 1);
    harness::buffers[handle] = {bytes, size};
}

int harness_take_fault() {
    const bool fault = harness::fault;
    harness::fault = false;
    return fault;
}

unsigned harness_size(int handle) {
    return harness::locate(handle, 0, 0) ? harness::buffers[handle].size : 0;
}

unsigned harness_read32(int handle, unsigned offset) {
    uint32_t value = 0;
    if (const uint8_t* bytes = harness::locate(handle, offset, 4)) memcpy(&value, bytes, 4);
    return value;
}

void harness_write(int handle, unsigned offset, unsigned value, int mask) {
    if (mask == 0xf) {
        if (uint8_t* bytes = harness::locate(handle, offset, 4)) memcpy(bytes, &value, 4);
        return;
    }
    for (uint64_t lane = 0; lane < 4; lane++) {
        if (!(mask >> lane & 1)) continue;
        if (uint8_t* byte = harness::locate(handle, offset + lane, 1)) *byte = value >> 8 * lane;
    }
}

}  // extern "C"
