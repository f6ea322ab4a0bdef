// PicoRV32 with the profiler on its RVFI port, for Lattice's iCE40-HX8K breakout board.
//
//   0x0000_0000  2 KB of RAM, which starts with the firmware in it
//   0x1000_0000  the profiler's registers
//   0x2000_0000  UART: write a byte; it is sent at 1,000,000 baud, 8N1
module board (
    input  wire clk,       // 12 MHz
    output wire uart_tx,
    output wire led_hot,   // the profiler's interrupt
    output wire led_trap
);
  localparam CLOCKS_PER_BIT = 12;

  // An iCE40's block RAM is not ready in the first microseconds after configuration.
  reg [8:0] since_start = 0;
  wire running = since_start[8];
  always @(posedge clk) if (!running) since_start <= since_start + 1;

  wire request;
  wire [31:0] address, written;
  wire [3:0] byte_strobes;
  wire to_ram = request && address[29:28] == 0;
  wire to_profiler = request && address[29:28] == 1;
  wire to_uart = request && address[29:28] == 2;

  reg [31:0] ram[0:511];
  reg [31:0] ram_data;
  reg ram_ready = 0;
  integer lane;
  initial $readmemh("firmware.hex", ram);
  always @(posedge clk) begin
    ram_ready <= to_ram && !ram_ready;
    if (byte_strobes == 0) ram_data <= ram[address[10:2]];
    for (lane = 0; lane < 4; lane = lane + 1)
      if (to_ram && byte_strobes[lane]) ram[address[10:2]][8*lane+:8] <= written[8*lane+:8];
  end

  // A write waits until the byte before it has gone.
  reg [9:0] frame = 1;
  reg [3:0] bits_left = 0, clocks_left = 0;
  wire uart_ready = to_uart && bits_left == 0;
  assign uart_tx = frame[0];
  always @(posedge clk)
    if (uart_ready) begin
      frame <= {1'b1, written[7:0], 1'b0};
      bits_left <= 10;
      clocks_left <= CLOCKS_PER_BIT - 1;
    end else if (clocks_left != 0) clocks_left <= clocks_left - 1;
    else if (bits_left != 0) begin
      frame <= {1'b1, frame[9:1]};
      bits_left <= bits_left - 1;
      clocks_left <= CLOCKS_PER_BIT - 1;
    end

  wire rvfi_valid, rvfi_trap, rvfi_intr, profiler_ready;
  wire [31:0] rvfi_insn, rvfi_pc_rdata, rvfi_pc_wdata, profiler_data;

  picorv32 #(
      .COMPRESSED_ISA(1),
      .ENABLE_COUNTERS(0),
      .REGS_INIT_ZERO(1)
  ) cpu (
      .clk(clk), .resetn(running), .trap(led_trap), .irq(32'b0),
      .pcpi_wr(1'b0), .pcpi_rd(32'b0), .pcpi_wait(1'b0), .pcpi_ready(1'b0),
      .mem_valid(request), .mem_addr(address), .mem_wdata(written), .mem_wstrb(byte_strobes),
      .mem_ready(ram_ready || profiler_ready || uart_ready),
      .mem_rdata(profiler_ready ? profiler_data : ram_data),
      .rvfi_valid(rvfi_valid), .rvfi_insn(rvfi_insn), .rvfi_trap(rvfi_trap), .rvfi_intr(rvfi_intr),
      .rvfi_pc_rdata(rvfi_pc_rdata), .rvfi_pc_wdata(rvfi_pc_wdata)
  );

  rvfi_profiler profiler (
      .clk(clk), .rst(!running), .interrupt(led_hot),
      .rvfi__valid(rvfi_valid), .rvfi__insn(rvfi_insn),
      .rvfi__trap(rvfi_trap), .rvfi__intr(rvfi_intr),
      .rvfi__pc_rdata(rvfi_pc_rdata), .rvfi__pc_wdata(rvfi_pc_wdata),
      .bus__cyc(to_profiler), .bus__stb(to_profiler), .bus__we(byte_strobes != 0),
      .bus__adr(address[6:2]), .bus__dat_w(written),
      .bus__dat_r(profiler_data), .bus__ack(profiler_ready)
  );
endmodule
