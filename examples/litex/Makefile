# `make sim` runs the board, with its serial port at build/serial; `make profile` reads it.
# Both need `make setup-dev` in the checkout's root first.
BIN ?= ../../.venv/bin
OUT ?= build
FIRMWARE ?= firmware.c
ISA ?= rv32im
SOC ?=
PYTHON := $(abspath $(BIN))/python
# The one on PATH, or else the one that systemorph has fetched.
VERILATOR ?= $(shell "$(PYTHON)" -c \
	'from systemorph.sim.harness.tools import ensure_verilator as v; print(*v().command)')

.PHONY: sim profile
.DELETE_ON_ERROR:

sim: $(OUT)/obj_dir/Vboard
	cd $(OUT) && exec obj_dir/Vboard

profile:
	$(BIN)/systemorph profile $(OUT)/firmware.elf --serial $(OUT)/serial --baud 1000000 \
		--out $(OUT)/profile $(ARGS)

$(OUT)/firmware.elf: $(FIRMWARE) firmware.ld
	mkdir -p $(OUT)
	riscv64-unknown-elf-gcc -march=$(ISA) -misa-spec=2.2 -mabi=ilp32 -O2 -g -Wall -Wextra \
		-ffreestanding -nostdlib -T firmware.ld -Wl,--no-warn-rwx-segments $(FIRMWARE) -o $@

$(OUT)/board.v: soc.py $(OUT)/firmware.elf
	riscv64-unknown-elf-objcopy -O binary $(OUT)/firmware.elf $(OUT)/firmware.bin
	"$(PYTHON)" soc.py $(OUT)/firmware.bin $(OUT) $(SOC) 2>$(OUT)/litex.log || \
		{ cat $(OUT)/litex.log; exit 1; }

$(OUT)/obj_dir/Vboard: terminal.cpp $(OUT)/board.v
	cp terminal.cpp $(OUT)
	cd $(OUT) && $(VERILATOR) --cc --exe -O3 -DSYNTHESIS -Wno-fatal -Wno-lint -Wno-style \
		--top-module board board.v VexRiscv.v rvfi_profiler.v terminal.cpp >verilator.log 2>&1 || \
		{ cat verilator.log; exit 1; }
	$(MAKE) -s -C $(OUT)/obj_dir -f Vboard.mk CXX=g++ LINK=g++ AR=ar PYTHON3="$(PYTHON)" OBJCACHE=
