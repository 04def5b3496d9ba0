// Into the RNS: the residue of a number that comes as one chunk of W bits a cycle, each with its
// weight in Montgomery's form. It is ready 6 + 2 * STEPS cycles after the last chunk.
module lattice_residue #(
    parameter int           W     = 26,
    parameter logic [W-1:0] PRIME = 26'd67104769,
    parameter int           RADIX = 12
) (
    input  logic         clk,
    input  logic         first,
    input  logic [W-1:0] chunk,
    input  logic [W-1:0] weight,
    output logic [W-1:0] residue
);
  localparam int STEPS = (W + RADIX - 1) / RADIX;

  logic [W-1:0] a, b, term;
  logic [W:0] sum, excess;
  logic restart;

  lattice_montgomery #(.W(W), .PRIME(PRIME), .RADIX(RADIX)) multiplier (.clk, .a, .b, .product(term));
  lattice_delay #(.WIDTH(1), .CYCLES(5 + 2 * STEPS)) beside (.clk, .now(first), .later(restart));

  assign sum = {1'b0, residue} + {1'b0, term};
  assign excess = sum - {1'b0, PRIME};
  always_ff @(posedge clk) begin
    {a, b}  <= {chunk, weight};
    residue <= restart ? term : excess[W] ? sum[W-1:0] : excess[W-1:0];
  end
endmodule
