// Plays a list of coprocessor accesses into the fabric, one a clock, and serves its memory port.
// driver.py describes the mailbox.
module fabric_shell #(
    parameter int BUFFERS = 0,
    parameter int RUN = 0,
    parameter int FILL = 0
) (
    input  wire request,
    output reg  done = 0
);
  import harness::*;
  localparam int MAILBOX = BUFFERS, GUEST = BUFFERS + 1, PRIVATE = BUFFERS + 2;
  localparam int LIMIT = 0, PORT_WAITS = 4, CLOCKS = 8, OUTCOME = 12, COMMANDS = 32;
  localparam int END = 0, WRITE = 1, READ = 2;

  wire clk;
  harness_clock clock (.request, .done, .clk);

  reg [15:0] address = 0;
  reg write = 0, reading = 0, interrupt = 0;
  reg [31:0] write_data = 0;
  wire [31:0] read_data;
  wire busy;
  wire [159:0] outcome;
  wire port_valid, port_write, port_private;
  wire [27:0] line;
  wire [127:0] line_out;
  wire [15:0] line_mask;
  reg [127:0] line_in = 0;
  reg [6:0] waited = 0;

  dna_fabric dna (
      .clk, .rst(1'b0), .address, .write, .write_data, .read_data, .interrupt, .busy, .waited,
      .outcome(outcome[147:0]),
      .port__valid(port_valid), .port__write(port_write), .port__private(port_private),
      .port__line(line), .port__write_data(line_out), .port__write_mask(line_mask),
      .port__read_data(line_in)
  );
  assign outcome[159:148] = 0;

  int unsigned next = COMMANDS, clocks = 0, limit = 0, port_waits = 0, command, waits;
  int space;

  always @(posedge clk) begin
    waits = 0;
    if (port_valid) begin
      waits = port_waits;
      space = port_private ? PRIVATE : GUEST;
      for (int word = 0; word < 4; word++) begin
        if (!port_write) line_in[32*word+:32] <= read32(space, {line, word[1:0], 2'b0});
        else if (line_mask[4*word+:4] != 0)
          write_masked(space, {line, word[1:0], 2'b0}, line_out[32*word+:32], line_mask[4*word+:4]);
      end
    end
    waited <= waits[6:0];

    if (busy) begin
      clocks += 1 + waits;
      interrupt <= clocks >= limit;
    end else if (write && (address == RUN[15:0] || address == FILL[15:0])) begin
      write <= 0;  // `busy` rises with this edge
    end else begin
      if (next == COMMANDS) begin
        limit = read32(MAILBOX, LIMIT);
        port_waits = read32(MAILBOX, PORT_WAITS);
        clocks = 0;
        interrupt <= 0;
      end
      if (reading) write32(MAILBOX, next - 4, read_data);
      command = read32(MAILBOX, next);
      address <= command[15:0];
      write_data <= read32(MAILBOX, next + 4);
      write <= command[31:16] == WRITE[15:0];
      reading <= command[31:16] == READ[15:0];
      next += 8;
      if (command[31:16] == END[15:0]) begin
        write32(MAILBOX, CLOCKS, clocks);
        for (int word = 0; word < 5; word++) write32(MAILBOX, OUTCOME + 4 * word, outcome[32*word+:32]);
        next = COMMANDS;
        done <= request;
      end
    end
  end
endmodule
