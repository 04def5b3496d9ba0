// a * b modulo x^DEGREE + 1 and the product of PRIMES, over AXI4-Stream.
//
// An input beat holds LANES coefficients of a, then the same ones of b; an output beat holds LANES
// of the product. Coefficients go lowest first, each padded to whole bytes. With one channel the
// operands must be below the prime. With more they are any WIDTH bits.
// hardware/lattice/configure works out the parameters and the files of twiddles.
module lattice_multiplier #(
    parameter int DEGREE = 1024,
    parameter int WIDTH = 26,
    parameter int CHANNELS = 1,
    parameter int LANES = 4,
    parameter int W = 26,  // of a channel's prime
    parameter int RADIX = 12,  // every prime is 1 modulo 2^RADIX
    localparam int WIDE = CHANNELS * W,
    localparam int CHUNKS = (WIDTH + W - 1) / W,
    localparam int IN_FIELD = (WIDTH + 7) / 8 * 8,
    localparam int OUT_FIELD = (WIDE + 7) / 8 * 8,
    // By channel, the first in the lowest bits.
    parameter logic [WIDE-1:0] PRIMES = 67104769,
    parameter logic [WIDE-1:0] SCALES = 1,
    // One channel needs no conversion, and so none of these three.
    /* verilator lint_off UNUSEDPARAM */
    parameter logic [CHUNKS*WIDE-1:0] WEIGHTS = 0,
    parameter logic [CHANNELS*WIDE-1:0] COFACTORS = 0,
    parameter logic [WIDE-1:0] PRODUCT = 0
    /* verilator lint_on UNUSEDPARAM */
) (
    input  logic                        aclk,
    input  logic                        aresetn,
    input  logic                        s_axis_tvalid,
    output logic                        s_axis_tready,
    /* verilator lint_off UNUSEDSIGNAL */  // the padding
    input  logic [2*LANES*IN_FIELD-1:0] s_axis_tdata,
    /* verilator lint_on UNUSEDSIGNAL */
    output logic                        m_axis_tvalid,
    input  logic                        m_axis_tready,
    output logic [ LANES*OUT_FIELD-1:0] m_axis_tdata,
    output logic                        m_axis_tlast
);
  localparam int ROW = LANES * W;
  localparam int A = $clog2(DEGREE / LANES);

  logic clk, reset, in_valid, out_ready, sent;
  logic [CHANNELS-1:0] in_ready, out_valid;
  logic [CHANNELS*ROW-1:0] in_a, in_b, out_rows;
  logic [A-1:0] rows_sent;

  assign clk = aclk;
  assign reset = !aresetn;
  assign sent = m_axis_tvalid && m_axis_tready;
  assign m_axis_tlast = &rows_sent;
  always_ff @(posedge clk) rows_sent <= reset ? '0 : rows_sent + A'(sent);

  for (genvar c = 0; c < CHANNELS; c++) begin : channel
    localparam logic [7:0] TENS = 8'(48 + c / 10), UNITS = 8'(48 + c % 10);
    lattice_channel #(
        .DEGREE(DEGREE), .LANES(LANES), .W(W), .PRIME(PRIMES[c*W+:W]), .RADIX(RADIX),
        .SCALE(SCALES[c*W+:W]), .TWIDDLES({"twiddles", TENS, UNITS, ".hex"})
    ) core (
        .clk, .reset, .in_valid, .in_ready(in_ready[c]), .in_a(in_a[c*ROW+:ROW]), .in_b(in_b[c*ROW+:ROW]),
        .out_valid(out_valid[c]), .out_ready, .out_row(out_rows[c*ROW+:ROW]));
  end

  if (CHANNELS == 1) begin : direct
    assign {in_valid, s_axis_tready} = {s_axis_tvalid, in_ready};
    assign {m_axis_tvalid, out_ready} = {out_valid, m_axis_tready};
    for (genvar i = 0; i < LANES; i++) begin : lane
      assign in_a[i*W+:W] = s_axis_tdata[i*IN_FIELD+:W];
      assign in_b[i*W+:W] = s_axis_tdata[(LANES+i)*IN_FIELD+:W];
      assign m_axis_tdata[i*OUT_FIELD+:OUT_FIELD] = OUT_FIELD'(out_rows[i*W+:W]);
    end
  end else begin : rns
    localparam int LATENCY = 6 + 2 * ((W + RADIX - 1) / RADIX);

    // A beat stays on the bus while its chunks are taken: those of a, then those of b.
    logic [6:0] chunk, step;
    logic [A:0] rows_taken;
    logic second, open, last_chunk;
    logic [LATENCY-1:0] a_under_way, b_under_way;

    assign open = &in_ready && !rows_taken[A];
    assign last_chunk = chunk == 7'(CHUNKS - 1);
    assign s_axis_tready = open && second && last_chunk;
    assign in_valid = b_under_way[LATENCY-1];
    assign m_axis_tvalid = step == 7'(CHANNELS + 2);
    assign out_ready = sent;

    always_ff @(posedge clk) begin
      if (open && s_axis_tvalid) begin
        chunk <= last_chunk ? 7'd0 : chunk + 7'd1;
        second <= second ^ last_chunk;
        rows_taken <= rows_taken + (A + 1)'(s_axis_tready);
      end
      a_under_way <= {a_under_way[LATENCY-2:0], open && s_axis_tvalid && !second && last_chunk};
      b_under_way <= {b_under_way[LATENCY-2:0], s_axis_tvalid && s_axis_tready};
      if (sent) step <= 7'd0;
      else if (&out_valid && !m_axis_tvalid) step <= step + 7'd1;
      if (sent && m_axis_tlast) rows_taken <= '0;
      if (reset) {chunk, step, second, rows_taken, a_under_way, b_under_way} <= '0;
    end

    for (genvar i = 0; i < LANES; i++) begin : lane
      logic [WIDTH-1:0] chosen;
      logic [CHUNKS*W-1:0] operand;
      logic [W-1:0] piece, residue;
      logic [WIDE-1:0] cofactor, total;

      assign chosen  = second ? s_axis_tdata[(LANES+i)*IN_FIELD+:WIDTH] : s_axis_tdata[i*IN_FIELD+:WIDTH];
      assign operand = (CHUNKS * W)'(chosen);
      always_comb begin
        {piece, residue, cofactor} = '0;
        for (int k = 0; k < CHUNKS; k++) if (chunk == 7'(k)) piece = operand[k*W+:W];
        for (int k = 0; k < CHANNELS; k++)
          if (&out_valid && step == 7'(k)) {residue, cofactor} = {out_rows[k*ROW+i*W+:W], COFACTORS[k*WIDE+:WIDE]};
      end

      for (genvar c = 0; c < CHANNELS; c++) begin : split
        logic [W-1:0] weight, newest, of_a;
        always_comb begin
          weight = '0;
          for (int k = 0; k < CHUNKS; k++) if (chunk == 7'(k)) weight = WEIGHTS[(c*CHUNKS+k)*W+:W];
        end
        lattice_residue #(.W(W), .PRIME(PRIMES[c*W+:W]), .RADIX(RADIX)) reducer (
            .clk, .first(chunk == 7'd0), .chunk(piece), .weight, .residue(newest));
        always_ff @(posedge clk) if (a_under_way[LATENCY-1]) of_a <= newest;
        assign {in_a[c*ROW+i*W+:W], in_b[c*ROW+i*W+:W]} = {of_a, newest};
      end

      lattice_recombine #(.W(W), .WIDE(WIDE), .PRODUCT(PRODUCT)) recombine (
          .clk, .clear(reset || sent), .residue, .cofactor, .total);
      assign m_axis_tdata[i*OUT_FIELD+:OUT_FIELD] = OUT_FIELD'(total);
    end
  end
endmodule
