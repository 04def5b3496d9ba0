// One lane. (x, y) is (u + vw, u - vw), or (u + v, (v - u)w) if `inverse`, 8 + 2 * STEPS cycles
// later. `inverse` holds still while values are under way.
module lattice_butterfly #(
    parameter int           W     = 26,
    parameter logic [W-1:0] PRIME = 26'd67104769,
    parameter int           RADIX = 12
) (
    input  logic         clk,
    input  logic         inverse,
    input  logic [W-1:0] u,
    input  logic [W-1:0] v,
    input  logic [W-1:0] w,
    output logic [W-1:0] x,
    output logic [W-1:0] y
);
  localparam int STEPS = (W + RADIX - 1) / RADIX;

  logic [W-1:0] sum, factor, twiddle, early_u, late_u, product, late_product, difference;

  lattice_add_subtract #(.W(W), .PRIME(PRIME)) ahead (
      .clk, .a(v), .b(inverse ? u : '0), .sum, .difference(factor));
  lattice_delay #(.WIDTH(2 * W), .CYCLES(2)) beside_ahead (
      .clk, .now({u, w}), .later({early_u, twiddle}));

  lattice_montgomery #(.W(W), .PRIME(PRIME), .RADIX(RADIX)) multiplier (
      .clk, .a(factor), .b(twiddle), .product);
  lattice_delay #(.WIDTH(W), .CYCLES(4 + 2 * STEPS)) beside_multiplier (
      .clk, .now(inverse ? sum : early_u), .later(late_u));

  lattice_add_subtract #(.W(W), .PRIME(PRIME)) behind (
      .clk, .a(late_u), .b(inverse ? '0 : product), .sum(x), .difference);
  lattice_delay #(.WIDTH(W), .CYCLES(2)) beside_behind (.clk, .now(product), .later(late_product));

  assign y = inverse ? late_product : difference;
endmodule
