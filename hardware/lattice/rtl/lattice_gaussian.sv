// A discrete Gaussian sample for each 128 random bits, over AXI4-Stream: one a cycle, 3 cycles
// later, whatever its value. The top bit is the sign. The rest is compared with every tail at once.
module lattice_gaussian #(
    parameter int                     ENTRIES = 1,  // at most 127
    // Entry k is 2^127 times the chance of a magnitude above k.
    parameter logic [127*ENTRIES-1:0] TAILS   = 1
) (
    input  logic         aclk,
    input  logic         aresetn,
    input  logic         s_axis_tvalid,
    output logic         s_axis_tready,
    input  logic [127:0] s_axis_tdata,
    output logic         m_axis_tvalid,
    input  logic         m_axis_tready,
    output logic [  7:0] m_axis_tdata    // two's complement
);
  logic [ENTRIES-1:0] below;
  logic [ENTRIES:0] boundary;
  logic [7:0] encoded, magnitude;
  logic [1:0] negative, valid;

  // The tails fall, so `below` is a run of ones, and its length is where that ends.
  assign boundary = {below, 1'b1} & ~{1'b0, below};
  always_comb begin
    encoded = '0;
    for (int k = 0; k <= ENTRIES; k++) encoded = encoded | (boundary[k] ? 8'(k) : 8'd0);
  end

  assign s_axis_tready = !m_axis_tvalid || m_axis_tready;
  always_ff @(posedge aclk) begin
    if (s_axis_tready) begin
      for (int k = 0; k < ENTRIES; k++) below[k] <= s_axis_tdata[126:0] < TAILS[127*k+:127];
      magnitude <= encoded;
      negative <= {negative[0], s_axis_tdata[127]};
      m_axis_tdata <= negative[1] ? -magnitude : magnitude;
      {m_axis_tvalid, valid} <= {valid, s_axis_tvalid};
    end
    if (!aresetn) {m_axis_tvalid, valid} <= '0;
  end
endmodule
