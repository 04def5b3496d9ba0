// Puts registers around a design and narrows its buses to a few pins, so that it can be routed
// and timed on a real part. Every input bit stays free, and every output bit stays in use.
module timing_shell (
    input  logic       aclk,
    input  logic [3:0] pins_in,
    output logic [2:0] pins_out
);
  logic aresetn, s_axis_tvalid, s_axis_tready, m_axis_tvalid, m_axis_tready;
  logic [8*`IN_BYTES-1:0] s_axis_tdata;
  logic [8*`OUT_BYTES-1:0] m_axis_tdata, folded;

  lattice_top top (
      .aclk, .aresetn, .s_axis_tvalid, .s_axis_tready, .s_axis_tdata, .m_axis_tvalid, .m_axis_tready, .m_axis_tdata);

  always_ff @(posedge aclk) begin
    {aresetn, s_axis_tvalid, m_axis_tready} <= pins_in[3:1];
    s_axis_tdata <= {s_axis_tdata[8*`IN_BYTES-2:0], pins_in[0]};
    folded <= (folded << 1) ^ m_axis_tdata;
    pins_out <= {s_axis_tready, m_axis_tvalid, folded[8*`OUT_BYTES-1]};
  end
endmodule
