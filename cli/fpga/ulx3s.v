// The SoC on a ULX3S. Its serial line is the board's USB port, and button F1 resets it.
module ulx3s (
    input wire oscillator, button, rx,
    output wire tx, running_lamp, array_lamp, keep_esp32_running
);
  // 25 MHz / 5 * 8 = 40 MHz, with the PLL's oscillator at 600 MHz.
  wire clk, locked;
  (* FREQUENCY_PIN_CLKI = "25", FREQUENCY_PIN_CLKOP = "40", ICP_CURRENT = "12", LPF_RESISTOR = "8",
     MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
  EHXPLLL #(
      .CLKI_DIV(5), .CLKFB_DIV(8), .CLKOP_DIV(15), .CLKOP_CPHASE(7),
      .CLKOP_ENABLE("ENABLED"), .FEEDBK_PATH("CLKOP")
  ) pll (
      .CLKI(oscillator), .CLKFB(clk), .CLKOP(clk), .LOCK(locked), .RST(1'b0), .STDBY(1'b0),
      .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1),
      .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0)
  );

  reg [2:0] resetting = 3'b111;
  always @(posedge clk) resetting <= {resetting[1:0], button | !locked};

  soc system (
      .clk(clk), .rst(resetting[2]), .rx(rx), .tx(tx),
      .running(running_lamp), .array_busy(array_lamp)
  );
  assign keep_esp32_running = 1;
endmodule
