# `make sim` prints what the board would send; `make bitstream` writes board.bin.
# Both need `make setup-dev` in the checkout's root first.
BIN ?= ../../.venv/bin
OUT ?= build
PROFILER ?= --preset small
PYTHON := $(abspath $(BIN))/python
TOOLS := $(abspath $(BIN))/yowasp

.PHONY: sim bitstream
.DELETE_ON_ERROR:

sim: $(OUT)/firmware.hex $(OUT)/picorv32.v
	"$(PYTHON)" simulate.py $(OUT) board.v $(OUT)/picorv32.v $(OUT)/rvfi_profiler.v
	@cat $(OUT)/uart.txt

bitstream: $(OUT)/board.bin

$(OUT)/profiler.h: Makefile
	$(BIN)/systemorph fpga profiler $(PROFILER) --rvfi --verilog-only --out $(OUT)

$(OUT)/picorv32.v: $(OUT)/profiler.h
	cp "$$("$(PYTHON)" -c 'import pythondata_cpu_picorv32 as p; print(p.data_location)')/picorv32.v" $@

$(OUT)/firmware.elf: firmware.c firmware.ld $(OUT)/profiler.h
	riscv64-unknown-elf-gcc -march=rv32ic -mabi=ilp32 -O2 -g -Wall -Wextra -ffreestanding -nostdlib \
		-I$(OUT) -T firmware.ld -Wl,--no-warn-rwx-segments firmware.c -o $@

$(OUT)/firmware.hex: $(OUT)/firmware.elf
	riscv64-unknown-elf-objcopy -O binary --pad-to 2048 $< $(OUT)/firmware.bin
	od -An -v -w4 -tx4 --endian=little $(OUT)/firmware.bin > $@

# The YoWASP tools have a /tmp of their own, so they are given only files in their own folder.
$(OUT)/board.bin: board.v board.pcf $(OUT)/firmware.hex $(OUT)/picorv32.v
	cp board.v board.pcf $(OUT)
	cd $(OUT) && "$(TOOLS)-yosys" -q -l synthesis.log -p \
		'read_verilog -DRISCV_FORMAL board.v picorv32.v rvfi_profiler.v; synth_ice40 -top board -json board.json'
	cd $(OUT) && "$(TOOLS)-nextpnr-ice40" -q -l route.log --hx8k --package ct256 --freq 12 \
		--json board.json --pcf board.pcf --asc board.asc --report timing.json
	cd $(OUT) && "$(TOOLS)-icepack" board.asc board.bin
