// a * b / 2^(RADIX * STEPS) modulo PRIME, after 4 + 2 * STEPS cycles. One operand is below PRIME.
// PRIME is 1 modulo 2^RADIX, so a step of the reduction needs only one narrow product.
module lattice_montgomery #(
    parameter int           W     = 26,
    parameter logic [W-1:0] PRIME = 26'd67104769,
    parameter int           RADIX = 12
) (
    input  logic         clk,
    input  logic [W-1:0] a,
    input  logic [W-1:0] b,
    output logic [W-1:0] product
);
  localparam int STEPS = (W + RADIX - 1) / RADIX;
  localparam int H = (W + 1) / 2;

  // Each of these four fits one DSP block.
  logic [2*H-1:0] low_low;
  logic [W-1:0] low_high, high_low;
  logic [2*(W-H)-1:0] high_high;
  logic [W:0] middle;
  logic [2*W-1:0] outer, whole;

  always_ff @(posedge clk) begin
    low_low <= a[H-1:0] * b[H-1:0];
    low_high <= a[H-1:0] * b[W-1:H];
    high_low <= a[W-1:H] * b[H-1:0];
    high_high <= a[W-1:H] * b[W-1:H];
    middle <= {1'b0, low_high} + {1'b0, high_low};
    outer <= {high_high, low_low};
    whole <= outer + ((2 * W)'(middle) << H);
  end

  for (genvar i = 0; i < STEPS; i++) begin : step
    // With their signs: no value is below -PRIME.
    localparam int IN = 2 * W - i * RADIX + 1;
    localparam int OUT = i == STEPS - 1 ? W + 1 : IN - RADIX;
    logic [IN-1:0] given;
    logic signed [IN-RADIX-1:0] upper;
    logic [W-1:0] multiple;
    logic [OUT-1:0] left;

    if (i == 0) begin : first
      assign given = {1'b0, whole};
    end else begin : next
      assign given = step[i-1].left;
    end

    always_ff @(posedge clk) begin
      multiple <= given[RADIX-1:0] * PRIME[W-1:RADIX];
      upper <= given[IN-1:RADIX];
      left <= OUT'(upper) - $signed(OUT'(multiple));
    end
  end

  logic [W:0] reduced;
  assign reduced = step[STEPS-1].left;
  always_ff @(posedge clk) product <= reduced[W-1:0] + (reduced[W] ? PRIME : '0);
endmodule
