// Plays a batch of branches into the profiler's tap, or a list of accesses into its bus.
// driver.py lays out the buffers.
module profiler_shell #(parameter int BUFFERS = 0) (input wire request, output reg done = 0);
  import harness::*;
  import profiler_shell_constants::*;
  localparam int MAILBOX = BUFFERS + MAILBOX_SLOT, ITEMS = BUFFERS + ITEMS_SLOT;

  wire clk;
  harness_clock clock (.request, .done, .clk);

  reg tap_valid = 0, bus_active = 0, bus_write = 0;
  reg [31:0] tap_source = 0, tap_target = 0, bus_address = 0, bus_data = 0;
  reg [1:0] tap_kind = 0;
  wire [31:0] bus_answer;
  wire bus_ack, interrupt, idle;
  profiler block (
      .clk, .rst(1'b0), .interrupt, .idle,
      .tap__valid(tap_valid), .tap__kind(tap_kind),
      .tap__source(tap_source), .tap__target(tap_target),
      .bus__cyc(bus_active), .bus__stb(bus_active), .bus__we(bus_write), .bus__ack(bus_ack),
      .bus__adr(bus_address), .bus__dat_w(bus_data), .bus__dat_r(bus_answer)
  );

  reg [1:0] command = START;
  reg [31:0] offset = 0, size = 0;
  reg [63:0] guest_cycle = 0, due = 0;
  wire at_rest = idle && !tap_valid;

  task automatic finish;
    write32(MAILBOX, INTERRUPT_AT, {31'b0, interrupt});
    command = START;
    done <= request;
  endtask

  always @(posedge clk) begin
    tap_valid <= 0;
    // Taking a request costs no clock, so the block cannot tell where a batch ends.
    if (command == START) begin
      command = read32(MAILBOX, COMMAND_AT);
      size = buffer_size(ITEMS);
      offset = 0;
      if (command == FEED) due = read64(ITEMS, CYCLE_AT);
    end
    case (command)
      FEED:
        // A block at rest would only wait, so the clocks until the next branch are skipped.
        if (due <= guest_cycle || at_rest) begin
          tap_valid <= 1;
          tap_source <= read32(ITEMS, offset + SOURCE_AT);
          tap_target <= read32(ITEMS, offset + TARGET_AT);
          tap_kind <= read32(ITEMS, offset + KIND_AT);
          guest_cycle <= due + 1;
          top.guest_cycle = due;
          top.guest_pc = read32(ITEMS, offset + TARGET_AT) & ~1;
          offset += EVENT_BYTES;
          if (offset < size) due = read64(ITEMS, offset + CYCLE_AT);
          else finish();
        end else begin
          guest_cycle <= guest_cycle + 1;
          top.guest_cycle = guest_cycle;
        end
      ACCESS:
        if (bus_active) begin
          if (bus_ack) begin
            write32(ITEMS, offset + 4, bus_answer);
            bus_active <= 0;
            offset += 8;
          end
        end else if (offset < size) begin
          bus_address <= read32(ITEMS, offset);
          bus_write <= read32(ITEMS, offset) >> WRITE_BIT;
          bus_data <= read32(ITEMS, offset + 4);
          bus_active <= 1;
        end else finish();
      SETTLE: if (at_rest) finish();
    endcase
  end
endmodule
