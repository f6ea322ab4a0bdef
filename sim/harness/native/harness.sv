// What a shell may use. A shell is a module of this form:
//
//   module some_shell #(parameter int BUFFERS = 0) (input wire request, output reg done = 0);
//     import harness::*;
//     wire clk;
//     harness_clock clock (.request, .done, .clk);
//     always @(posedge clk) ... if (finished) done <= request;
//
// Python asks for work by inverting `request`, and sleeps until `done` equals it again. Commands
// and results lie in buffers that Python has shared: its slot n is the handle BUFFERS + n.
// Python states their layout, and the shell imports it from `some_shell_constants`.
// Offsets count bytes and need no alignment; values are little-endian. An access outside a buffer
// reads 0, writes nothing, and fails the request. A shell may wait for events, but has no delays.
// It keeps `top.guest_cycle` and `top.guest_pc` up to date while it runs, for waveforms.
package harness;
  localparam int PERIOD = 10;  // of a clock, in nanoseconds
`ifdef VERILATOR
  import "DPI-C" harness_size = function int unsigned buffer_size(int handle);
  import "DPI-C" harness_read32 = function int unsigned read32(int handle, int unsigned offset);
  import "DPI-C" harness_write =
      function void write_bytes(int handle, int unsigned offset, int unsigned value, int mask);
`else
  // Icarus has no DPI, but reaches the same buffers through system functions.
  function automatic int unsigned buffer_size(int handle);
    return $harness_size(handle);
  endfunction
  function automatic int unsigned read32(int handle, int unsigned offset);
    return $harness_read32(handle, offset);
  endfunction
`endif

  function automatic logic [63:0] read64(int handle, int unsigned offset);
    return {read32(handle, offset + 4), read32(handle, offset)};
  endfunction

  // Byte n of the value is written if bit n of the mask is set.
  task automatic write_masked(int handle, int unsigned offset, logic [31:0] value, logic [3:0] mask);
`ifdef VERILATOR
    write_bytes(handle, offset, value, int'(mask));
`else
    $harness_write(handle, offset, value, mask);
`endif
  endtask

  task automatic write32(int handle, int unsigned offset, logic [31:0] value);
    write_masked(handle, offset, value, 4'hf);
  endtask

  task automatic write64(int handle, int unsigned offset, logic [63:0] value);
    write32(handle, offset, value[31:0]);
    write32(handle, offset + 4, value[63:32]);
  endtask
endpackage

// A 100 MHz clock that runs only while the shell's request is open. It gates the top level's,
// because a clock made of delays costs Verilator more than a small block does.
module harness_clock (input wire request, input wire done, output wire clk);
  reg running = 0;
  always @* if (!top.tick) running = request != done;
  assign clk = top.tick & running;
endmodule
