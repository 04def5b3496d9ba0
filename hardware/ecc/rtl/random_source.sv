// Random bits for the core, and a 32-bit LFSR for the noise firmware. The core gets the true
// source's own bits, and the rest of them stir the LFSR. With no true source the LFSR serves both.
module random_source (
    input logic clk,
    input logic reset_n,

    input logic trng_present,
    input logic trng_valid,
    input logic trng_bit,

    input  logic random_wanted,
    output logic random_valid,
    output logic random_bit,

    input  logic        stir,
    input  logic [31:0] stir_with,
    output logic [31:0] lfsr
);
  // x^32 + x^22 + x^2 + x + 1, which is primitive.
  localparam logic [31:0] TAPS = 32'h80200003;

  // After 64 equal bits the source counts as stuck, and the core gets none until it changes.
  logic last_bit, stuck;
  logic [5:0] repeats;
  assign stuck = &repeats && trng_bit == last_bit;
  always_ff @(posedge clk) begin
    if (!reset_n) begin
      {last_bit, repeats} <= '0;
    end else if (trng_valid && !stuck) begin
      last_bit <= trng_bit;
      repeats  <= trng_bit == last_bit ? repeats + 6'd1 : 6'd0;
    end
  end

  logic spare_bit;
  assign spare_bit = trng_present && trng_valid && trng_bit && !random_wanted;
  assign random_valid = trng_present ? trng_valid && !stuck : 1'b1;
  assign random_bit = trng_present ? trng_bit : lfsr[0];

  always_ff @(posedge clk) begin
    // Stirring can reach zero, where an LFSR would stay.
    if (!reset_n || lfsr == 0) lfsr <= TAPS;
    else if (stir) lfsr <= lfsr ^ stir_with;
    else lfsr <= {spare_bit, lfsr[31:1]} ^ (lfsr[0] ? TAPS : 32'd0);
  end
endmodule
