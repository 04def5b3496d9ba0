// a + b and a - b modulo PRIME, after 2 cycles.
module lattice_add_subtract #(
    parameter int           W     = 26,
    parameter logic [W-1:0] PRIME = 26'd67104769
) (
    input  logic         clk,
    input  logic [W-1:0] a,
    input  logic [W-1:0] b,
    output logic [W-1:0] sum,
    output logic [W-1:0] difference
);
  logic [W:0] plus, minus, excess;

  assign excess = plus - {1'b0, PRIME};
  always_ff @(posedge clk) begin
    plus <= {1'b0, a} + {1'b0, b};
    minus <= {1'b0, a} - {1'b0, b};
    sum <= excess[W] ? plus[W-1:0] : excess[W-1:0];
    difference <= minus[W-1:0] + (minus[W] ? PRIME : '0);
  end
endmodule
