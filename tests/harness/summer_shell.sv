// Feeds every word of buffer 0 to a Summer, times SCALE, and writes the total into buffer 1.
module summer_shell #(parameter int BUFFERS = 0, parameter int SCALE = 1) (
    input wire request, output reg done = 0
);
  import harness::*;
  wire clk;
  harness_clock clock (.request, .done, .clk);

  reg [31:0] addend = 0;
  reg [31:0] offset = 0;
  wire [31:0] total;
  summer block (.clk, .rst(1'b0), .addend, .total);

  always @(posedge clk) begin
    addend <= offset < buffer_size(BUFFERS) ? SCALE * read32(BUFFERS, offset) : 0;
    offset <= offset + 4;
    if (offset > buffer_size(BUFFERS)) begin
      write32(BUFFERS + 1, 0, total);
      write_masked(BUFFERS + 1, 4, 32'h44332211, 4'b0101);
      offset <= 0;
      done <= request;
    end
  end
endmodule
