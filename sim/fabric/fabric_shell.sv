// Plays a list of accesses into the fabric's Wishbone port, and is the memory behind its other port.
// driver.py lays out the buffers.
module fabric_shell #(parameter int BUFFERS = 0) (input wire request, output reg done = 0);
  import harness::*;
  import fabric_shell_constants::*;
  localparam int MAILBOX = BUFFERS + MAILBOX_SLOT, COMMANDS = BUFFERS + COMMANDS_SLOT;
  localparam int TAGS = BUFFERS + TAGS_SLOT, ANNOTATIONS = BUFFERS + ANNOTATIONS_SLOT;

  wire clk;
  harness_clock clock (.request, .done, .clk);

  reg [15:0] address = 0;
  reg strobe = 0, write = 0, interrupt = 0;
  reg [31:0] write_data = 0;
  wire [31:0] read_data, head;
  wire acknowledge, busy, port_valid;
  reg port_ready = 1, answer_valid = 0;
  reg [PORT_BITS-1:0] line_in = 0;
  wire [REQUEST_BITS-1:0] port_request;
  wire [31:0] line = port_request[ADDRESS_BIT+:32];
  wire port_write = port_request[WRITE_BIT], port_private = port_request[PRIVATE_BIT];
  wire [PORT_BITS-1:0] line_out = port_request[DATA_BIT+:PORT_BITS];
  wire [PORT_BITS/8-1:0] line_mask = port_request[MASK_BIT+:PORT_BITS/8];
  wire in_run;
  wire [2:0] spent;
  wire [EXIT_BITS-1:0] exit;
  wire [CONTEXT_BITS-1:0] context_number;
  wire [6:0] phase;
  wire [5:0] started;

  dna_fabric dna (
      .clk, .rst(1'b0), .interrupt, .busy, .head,
      .trace__busy(in_run), .trace__spent(spent), .trace__exit(exit),
      .trace__context(context_number), .trace__phase(phase), .trace__started(started),
      .bus__cyc(strobe), .bus__stb(strobe), .bus__we(write), .bus__adr(address),
      .bus__dat_w(write_data), .bus__dat_r(read_data), .bus__ack(acknowledge),
      .memory__request__valid(port_valid), .memory__request__ready(port_ready),
      .memory__request__payload(port_request), .memory__response__valid(answer_valid),
      .memory__response__ready(), .memory__response__payload(line_in)
  );

  // For waveforms: the guest's instruction that each unit runs, and the branch that leaves.
  // annotations.py lays out the table.
  reg annotated = 0;
  wire [3:0] clock_use = {in_run, spent};
  wire annotating = annotated && top.recording, advancing = annotating && in_run && spent == 0;
  bit [31:0] instruction[UNITS], branch = 0;
  wire [31:0] notes = context_number * CONTEXT_BYTES;

  always @(annotating, advancing, notes, phase, started, exit) if (annotating) annotate();

  task automatic annotate;
    int unsigned at;
    for (int unit = 0; unit < UNITS; unit++) begin
      at = notes + SLOTS_AT + 8 * (phase * UNITS + unit);
      instruction[unit] = 0;
      if (advancing && started >= read32(ANNOTATIONS, at))
        instruction[unit] = read32(ANNOTATIONS, at + 4);
    end
    branch = exit == 0 ? 0 : read32(ANNOTATIONS, notes + BRANCHES_AT + 4 * exit[PROBE_BITS-1:0]);
  endtask

  for (genvar unit = 0; unit < UNITS; unit++) begin : units
    wire [31:0] runs = instruction[unit];
  end

  // At the edge that ends the clock.
  task automatic note_recorded_clock;
    int unsigned earlier;
    if (advancing) begin
      earlier = read32(ANNOTATIONS, notes + RECORDED_AT);
      write32(ANNOTATIONS, notes + RECORDED_AT, earlier + 1);
      if (earlier == 0) write64(ANNOTATIONS, notes + FIRST_TIME_AT, $time - PERIOD);
      write32(MAILBOX, EXIT_AT, exit);
      write64(MAILBOX, EXIT_TIME_AT, $time - PERIOD);
    end else if (annotated && exit != 0) write32(MAILBOX, EXIT_AT, 0);
  endtask

  longint unsigned lines = 0;
  int unsigned line_bits = 0, miss_cycles = 0, jitter = 0;
  int unsigned now = 0, blocked = 0, tag, tag_offset;
  int unsigned asked = 0, answered = 0, due[OUTSTANDING];
  logic [PORT_BITS-1:0] answers[OUTSTANDING], answer;
  int space;

  // Memory answers in the next clock. A cache miss blocks it for a time. With a `jitter` seed it
  // is late and not ready at random, in spells of each kind.
  task automatic serve_memory;
    now++;
    if (blocked != 0) blocked--;
    if (jitter != 0) begin
      jitter ^= jitter << 13;
      jitter ^= jitter >> 17;
      jitter ^= jitter << 5;
    end
    if (port_valid && port_ready) begin
      lines++;
      space = BUFFERS + (port_private ? PRIVATE_SLOT : GUEST_SLOT);
      if (miss_cycles != 0 && !port_private) begin
        tag = line >> line_bits;
        tag_offset = 4 * tag % buffer_size(TAGS);
        if (read32(TAGS, tag_offset) != tag) blocked = miss_cycles;
        write32(TAGS, tag_offset, tag);
      end
      for (int word = 0; word < PORT_BITS / 32; word++) begin
        if (!port_write) answer[32*word+:32] = read32(space, line + 4 * word);
        else write_masked(space, line + 4 * word, line_out[32*word+:32], line_mask[4*word+:4]);
      end
      if (!port_write) begin
        answers[asked%OUTSTANDING] = answer;
        due[asked%OUTSTANDING] = now + blocked + (now[6] ? jitter[3:0] : now[8] & jitter[0]);
        asked++;
      end
    end
    port_ready <= blocked == 0 && !(now[7] && jitter[4]);
    answer_valid <= 0;
    if (answered != asked && int'(now - due[answered%OUTSTANDING]) >= 0) begin
      answer_valid <= 1;
      line_in <= answers[answered%OUTSTANDING];
      answered++;
    end else if (jitter != 0) line_in <= {(PORT_BITS / 32) {jitter}};
  endtask

  int unsigned next = 0, clocks = 0, late_clocks = 0, limit = 0, command;

  always @(posedge clk) begin
    if (busy || blocked != 0) begin
      clocks++;
      if (!busy) late_clocks++;
      note_recorded_clock();
      interrupt <= clocks >= limit;
      top.guest_cycle += 1;
      if (head != 0) top.guest_pc = head & ~1;
    end else if (strobe && write && (address == RUN || address == FILL)) begin
      strobe <= 0;  // `busy` rises with this edge
      top.guest_cycle += 1;
    end else if (!strobe || acknowledge) begin
      if (next == 0) begin
        limit = read32(MAILBOX, LIMIT_AT);
        line_bits = read32(MAILBOX, LINE_BITS_AT);
        miss_cycles = read32(MAILBOX, MISS_CYCLES_AT);
        if (jitter == 0) jitter = read32(MAILBOX, JITTER_AT);
        annotated <= read32(MAILBOX, ANNOTATED_AT) != 0;
        clocks = 0;
        late_clocks = 0;
        interrupt <= 0;
        top.guest_cycle = read64(MAILBOX, CYCLE_AT);
        top.guest_pc = read32(MAILBOX, PC_AT);
      end else if (address < RUN) top.guest_cycle += 1;  // a stub moves a register
      if (strobe && !write) write32(COMMANDS, next - 4, read_data);
      command = read32(COMMANDS, next);
      address <= command[15:0];
      write_data <= read32(COMMANDS, next + 4);
      write <= (command & WRITE) != 0;
      strobe <= command != END;
      next += 8;
      if (command == END) begin
        write32(MAILBOX, CLOCKS_AT, clocks);
        write32(MAILBOX, LATE_CLOCKS_AT, late_clocks);
        write64(MAILBOX, LINES_AT, lines);
        next = 0;
        done <= request;
      end
    end
    serve_memory();
  end
endmodule
