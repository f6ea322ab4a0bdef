// Plays a list of coprocessor accesses into the fabric, one a clock, and serves its memory port.
// driver.py lays out the buffers.
module fabric_shell #(parameter int BUFFERS = 0) (input wire request, output reg done = 0);
  import harness::*;
  import fabric_shell_constants::*;
  localparam int MAILBOX = BUFFERS + MAILBOX_SLOT, COMMANDS = BUFFERS + COMMANDS_SLOT;
  localparam int TAGS = BUFFERS + TAGS_SLOT;

  wire clk;
  harness_clock clock (.request, .done, .clk);

  reg [15:0] address = 0;
  reg write = 0, reading = 0, interrupt = 0;
  reg [31:0] write_data = 0;
  wire [31:0] read_data, head;
  wire busy;
  wire [32*OUTCOME_WORDS-1:0] outcome;
  wire port_valid, port_write, port_private;
  wire [27:0] line;
  wire [127:0] line_out;
  wire [15:0] line_mask;
  reg [127:0] line_in = 0;
  reg [6:0] waited = 0;

  dna_fabric dna (
      .clk, .rst(1'b0), .address, .write, .write_data, .read_data, .interrupt, .busy, .waited,
      .head, .outcome(outcome[OUTCOME_BITS-1:0]),
      .port__valid(port_valid), .port__write(port_write), .port__private(port_private),
      .port__line(line), .port__write_data(line_out), .port__write_mask(line_mask),
      .port__read_data(line_in)
  );
  assign outcome[32*OUTCOME_WORDS-1:OUTCOME_BITS] = 0;

  int unsigned next = 0, clocks = 0, limit = 0, command;
  int unsigned port_words = 4, line_bits = 0, miss_cycles = 0;
  int unsigned waits, words, tag, tag_offset;
  int space;

  // A narrow port or a cache miss stretches the clock: `waits` is counted, but has no edges.
  always @(posedge clk) begin
    waits = 0;
    if (port_valid) begin
      space = BUFFERS + (port_private ? PRIVATE_SLOT : GUEST_SLOT);
      words = port_write ? 0 : 4;
      for (int word = 0; word < 4; word++) begin
        if (!port_write) line_in[32*word+:32] <= read32(space, {line, word[1:0], 2'b0});
        else if (line_mask[4*word+:4] != 0) begin
          write_masked(space, {line, word[1:0], 2'b0}, line_out[32*word+:32], line_mask[4*word+:4]);
          words++;
        end
      end
      waits = (words - 1) / port_words;
      if (miss_cycles != 0 && !port_private) begin
        tag = {line, 4'b0} >> line_bits;
        tag_offset = 4 * tag % buffer_size(TAGS);
        if (read32(TAGS, tag_offset) != tag) waits += miss_cycles;
        write32(TAGS, tag_offset, tag);
      end
    end
    waited <= waits[6:0];

    if (busy) begin
      clocks += 1 + waits;
      interrupt <= clocks >= limit;
      top.guest_cycle += 1 + waits;
      if (head != 0) top.guest_pc = head & ~1;
    end else if (write && (address == RUN || address == FILL)) begin
      write <= 0;  // `busy` rises with this edge
      top.guest_cycle += 1;
    end else begin
      if (next == 0) begin
        limit = read32(MAILBOX, LIMIT_AT);
        port_words = read32(MAILBOX, PORT_WORDS_AT);
        line_bits = read32(MAILBOX, LINE_BITS_AT);
        miss_cycles = read32(MAILBOX, MISS_CYCLES_AT);
        clocks = 0;
        interrupt <= 0;
        top.guest_cycle = read64(MAILBOX, CYCLE_AT);
        top.guest_pc = read32(MAILBOX, PC_AT);
      end else if (address < RUN) top.guest_cycle += 1;  // a stub moves a register
      if (reading) write32(COMMANDS, next - 4, read_data);
      command = read32(COMMANDS, next);
      address <= command[15:0];
      write_data <= read32(COMMANDS, next + 4);
      write <= (command & WRITE) != 0;
      reading <= (command & READ) != 0;
      next += 8;
      if (command == END) begin
        write32(MAILBOX, CLOCKS_AT, clocks);
        for (int word = 0; word < OUTCOME_WORDS; word++)
          write32(MAILBOX, OUTCOME_AT + 4 * word, outcome[32*word+:32]);
        next = 0;
        done <= request;
      end
    end
  end
endmodule
