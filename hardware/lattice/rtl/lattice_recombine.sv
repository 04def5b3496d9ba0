// Out of the RNS: the sum of residue * cofactor modulo PRODUCT, for one channel a cycle. A term is
// in `total` 3 cycles later. The channels have already divided each residue by its cofactor.
module lattice_recombine #(
    parameter int              W       = 26,
    parameter int              WIDE    = 52,
    parameter logic [WIDE-1:0] PRODUCT = '1
) (
    input  logic            clk,
    input  logic            clear,
    input  logic [   W-1:0] residue,
    input  logic [WIDE-1:0] cofactor,
    output logic [WIDE-1:0] total
);
  logic [W-1:0] a;
  logic [WIDE-1:0] b, term;
  logic [WIDE:0] sum, excess;

  assign sum = {1'b0, total} + {1'b0, term};
  assign excess = sum - {1'b0, PRODUCT};
  always_ff @(posedge clk) begin
    {a, b} <= {residue, cofactor};
    term   <= WIDE'(a) * b;
    total  <= excess[WIDE] ? sum[WIDE-1:0] : excess[WIDE-1:0];
    if (clear) {a, term, total} <= '0;
  end
endmodule
