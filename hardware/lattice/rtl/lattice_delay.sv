// A value, CYCLES clock edges later.
module lattice_delay #(
    parameter int WIDTH  = 1,
    parameter int CYCLES = 2   // at least 2
) (
    input  logic             clk,
    input  logic [WIDTH-1:0] now,
    output logic [WIDTH-1:0] later
);
  logic [WIDTH*CYCLES-1:0] line;

  always_ff @(posedge clk) line <= {line[WIDTH*(CYCLES-1)-1:0], now};
  assign later = line[WIDTH*CYCLES-1-:WIDTH];
endmodule
