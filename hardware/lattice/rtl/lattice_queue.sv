// Holds results while the receiver stalls. The producer reserves a place when it starts on a
// result, so its pipeline never has to stop.
module lattice_queue #(
    parameter int WIDTH = 8
) (
    input  logic             clk,
    input  logic             reset,
    output logic             has_room,
    input  logic             reserve,
    input  logic             push,
    input  logic [WIDTH-1:0] pushed,
    output logic             valid,
    input  logic             ready,
    output logic [WIDTH-1:0] data
);
  logic [WIDTH-1:0] places[32];
  logic [4:0] head, tail, reserved;

  assign valid = head != tail;
  assign data  = places[head];

  always_ff @(posedge clk) begin
    if (push) places[tail] <= pushed;
    tail <= tail + 5'(push);
    head <= head + 5'(valid && ready);
    reserved <= reserved + 5'(reserve) - 5'(valid && ready);
    // A cycle late, which the spare places allow for.
    has_room <= reserved < 5'd30;
    if (reset) {head, tail, reserved} <= '0;
  end
endmodule
