// The host's end of the SoC's serial line. It sends a buffer, and keeps what comes back until the
// core has stopped and the line is quiet. driver.py lays out the buffers.
module soc_shell #(parameter int BUFFERS = 0) (input wire request, output reg done = 0);
  import harness::*;
  import soc_shell_constants::*;
  localparam int MAILBOX = BUFFERS + MAILBOX_SLOT, SENT = BUFFERS + SENT_SLOT;
  localparam int RECEIVED = BUFFERS + RECEIVED_SLOT;
  localparam int FRAME = 10 * DIVISOR;

  wire clk;
  harness_clock clock (.request, .done, .clk);

  reg rx = 1;
  wire tx, running, array_busy;
  soc system (.clk, .rst(1'b0), .rx, .tx, .running, .array_busy);

  reg begun = 0;
  reg [9:0] outgoing = '1;
  reg [8:0] incoming = 0;
  int unsigned to_send, sent, received, sending, receiving = 0, quiet, limit, clocks, array_clocks;

  always @(posedge clk) begin
    if (!begun) begin
      {sent, received, sending, quiet, clocks, array_clocks} = 0;
      to_send = read32(MAILBOX, TO_SEND_AT);
      limit = read32(MAILBOX, LIMIT_AT);
      begun = 1;
    end

    if (sending == 0 && sent < to_send) begin
      outgoing = {1'b1, 8'(read32(SENT, sent)), 1'b0};
      sent++;
      sending = FRAME;
    end
    rx <= outgoing[0];
    if (sending != 0) begin
      sending--;
      if (sending % DIVISOR == 0) outgoing = {1'b1, outgoing[9:1]};
    end

    if (receiving == 0 && !tx) receiving = FRAME - DIVISOR / 2;
    if (receiving != 0) begin
      receiving--;
      if (receiving % DIVISOR == 0) incoming = {tx, incoming[8:1]};
      if (receiving == 0 && received + 4 <= buffer_size(RECEIVED)) begin
        write32(RECEIVED, received, {24'b0, incoming[7:0]});
        received++;
      end
    end

    clocks += 32'(running);
    array_clocks += 32'(array_busy);
    top.guest_cycle = running ? 64'(clocks) : 0;
    quiet = running || sending != 0 || receiving != 0 ? 0 : quiet + 1;
    if (quiet == 2 * FRAME || clocks == limit) begin
      write32(MAILBOX, RECEIVED_AT, received);
      write32(MAILBOX, ARRAY_CLOCKS_AT, array_clocks);
      begun = 0;
      done <= request;
    end
  end
endmodule
