// One RNS channel: a * b modulo x^DEGREE + 1 and PRIME, by number-theoretic transforms.
//
// A row is LANES neighbouring coefficients. The transforms have constant geometry: each stage turns
// rows (0, r) and (1, r) into rows (r, 0) and (r, 1). They go back to where they were read, so a
// row's address rotates by one bit a stage. Its parity does not change, and picks one of two banks:
// the two rows of a cycle never share one.
module lattice_channel #(
    parameter int           DEGREE   = 1024,
    parameter int           LANES    = 4,
    parameter int           W        = 26,
    parameter logic [W-1:0] PRIME    = 26'd67104769,
    parameter int           RADIX    = 12,
    // Every result is multiplied by this, in Montgomery's form.
    parameter logic [W-1:0] SCALE    = 1,
    // Rows of the powers of a root of order 2 * DEGREE, bit-reversed, in Montgomery's form.
    parameter               TWIDDLES = "twiddles00.hex"
) (
    input  logic               clk,
    input  logic               reset,
    input  logic               in_valid,
    output logic               in_ready,
    input  logic [LANES*W-1:0] in_a,
    input  logic [LANES*W-1:0] in_b,
    output logic               out_valid,
    input  logic               out_ready,
    output logic [LANES*W-1:0] out_row
);
  localparam int ROW = LANES * W;
  localparam int ROWS = DEGREE / LANES;
  localparam int STAGES = $clog2(DEGREE);
  localparam int A = $clog2(ROWS);
  localparam int LANE_BITS = $clog2(LANES);
  localparam int BUTTERFLY = 8 + 2 * ((W + RADIX - 1) / RADIX);
  localparam int DRAIN = BUTTERFLY + 5;

  // The sequencer. Exactly one phase is set, and it outlasts the rows that it issues.
  logic loading, forward, pointwise, inverse, unloading;
  logic transforming, draining, issue, has_room;
  logic [A-1:0] count;
  logic [5:0] wait_left;
  logic [3:0] turn;
  logic [STAGES-1:0] stage, below_stage;  // one bit, and all the bits under it

  assign transforming = forward || inverse;
  assign in_ready = loading && !draining;
  assign issue = !draining && (loading ? in_valid : !unloading || has_room);

  always_ff @(posedge clk) begin
    if (issue) begin
      // Bit 0 picks the operand of a transform, and the inverse has only one.
      count <= count + (inverse ? A'(2) : A'(1));
      draining <= &(count | A'(inverse));
    end
    wait_left <= draining ? wait_left - 6'd1 : 6'(DRAIN - 1);
    if (draining && wait_left == 0) begin
      draining <= 1'b0;
      if (forward && !stage[STAGES-1]) begin
        stage <= stage << 1;
        below_stage <= below_stage | stage;
        turn <= turn == 4'(A - 1) ? 4'd0 : turn + 4'd1;
      end else if (inverse && !stage[0]) begin
        stage <= stage >> 1;
        below_stage <= below_stage >> 1;
        turn <= turn == 4'd0 ? 4'(A - 1) : turn - 4'd1;
      end else begin
        {loading, forward, pointwise, inverse, unloading} <=
            {unloading, loading, forward, pointwise, inverse};
      end
    end
    if (reset) begin
      {loading, forward, pointwise, inverse, unloading} <= 5'b10000;
      {draining, count, turn, below_stage} <= '0;
      stage <= STAGES'(1);
    end
  end

  // Cycles 1 and 2: addresses. An address is the operand, then the row without its lowest bit.
  function automatic logic [A-2:0] place(input logic [A-1:0] row, input logic [3:0] by);
    place = (A - 1)'(({row, row} >> by) >> 1);
  endfunction

  // The inverse's twiddles are the forward ones of the same stage, backwards and negated.
  function automatic logic [STAGES-1:0] twiddle_of(input logic [STAGES-1:0] butterfly,
                                                   input logic backwards,
                                                   input logic [STAGES-1:0] lead,
                                                   input logic [STAGES-1:0] mask);
    twiddle_of = lead | ((backwards ? ~butterfly : butterfly) & mask);
  endfunction

  logic [A-1:0] first_address, second_address, twiddle_address_1, twiddle_address;
  logic [2*A-1:0] read_addresses;
  logic swap_1, swap_2, swap_4;
  logic [BUTTERFLY+4:0] under_way;  // bit i: a row is in its cycle i + 1

  always_ff @(posedge clk) begin
    first_address <= transforming ? {count[0], place({1'b0, count[A-1:1]}, turn)} : {1'b0, count[A-1:1]};
    second_address <= transforming ? {count[0], place({1'b1, count[A-1:1]}, turn)} : {1'b1, count[A-1:1]};
    swap_1 <= ^count;
    twiddle_address_1 <= A'(twiddle_of(STAGES'(count[A-1:1]) << LANE_BITS, inverse, stage, below_stage) >> LANE_BITS);
    read_addresses <= swap_1 ? {first_address, second_address} : {second_address, first_address};
    swap_2 <= swap_1;
    twiddle_address <= twiddle_address_1;
    under_way <= reset ? '0 : {under_way[BUTTERFLY+3:0], issue};
  end

  // Cycles 3 and 4: the memories.
  logic [2*ROW-1:0] read_rows, written_rows;
  logic [2*A-1:0] write_addresses;
  logic write;
  logic [ROW-1:0] twiddle_table[ROWS];
  logic [ROW-1:0] twiddles_3, twiddles;

  for (genvar i = 0; i < 2; i++) begin : bank
    // No row is read in the cycle that writes it.
    (* no_rw_check *) logic [ROW-1:0] rows[ROWS];
    logic [ROW-1:0] row_3, row_4;
    always_ff @(posedge clk) begin
      if (write) rows[write_addresses[i*A+:A]] <= written_rows[i*ROW+:ROW];
      row_3 <= rows[read_addresses[i*A+:A]];
      row_4 <= row_3;
    end
    assign read_rows[i*ROW+:ROW] = row_4;
  end

  initial $readmemh(TWIDDLES, twiddle_table);
  always_ff @(posedge clk) begin
    twiddles_3 <= twiddle_table[twiddle_address];
    twiddles <= twiddles_3;
  end
  lattice_delay #(.WIDTH(1), .CYCLES(2)) beside_memory (.clk, .now(swap_2), .later(swap_4));

  // Cycle 5 on: the lanes. A pair holds the first row in its low half.
  logic [2*ROW-1:0] pair, halves, interleaved;
  assign pair = swap_4 ? {read_rows[0+:ROW], read_rows[ROW+:ROW]} : read_rows;

  for (genvar i = 0; i < LANES; i++) begin : lane
    logic [W-1:0] u, v, w, x, y;
    logic [LANE_BITS:0] word;
    logic [W-1:0] twiddle;

    always_comb begin
      twiddle = '0;
      for (int j = 0; j < LANES; j++) if (word == (LANE_BITS + 1)'(j)) twiddle = twiddles[j*W+:W];
    end

    always_ff @(posedge clk) begin
      word <= (LANE_BITS + 1)'(twiddle_of(STAGES'(i), inverse, stage, below_stage) & STAGES'(LANES - 1));
      u <= forward ? pair[i*W+:W] : inverse ? pair[2*i*W+:W] : '0;
      v <= forward ? pair[ROW+i*W+:W] : inverse ? pair[(2*i+1)*W+:W] : pair[i*W+:W];
      w <= pointwise ? pair[ROW+i*W+:W] : unloading ? SCALE : twiddle;
    end

    lattice_butterfly #(.W(W), .PRIME(PRIME), .RADIX(RADIX)) butterfly (.clk, .inverse, .u, .v, .w, .x, .y);
    assign {halves[ROW+i*W+:W], halves[i*W+:W]} = {y, x};
    assign interleaved[2*i*W+:2*W] = {y, x};
  end

  // Writing back. Operands that are being loaded skip the lanes.
  logic [2*ROW-1:0] loaded, result;
  logic [2*A-1:0] late_addresses;
  logic late_swap, done;

  lattice_delay #(.WIDTH(2 * ROW), .CYCLES(2)) beside_addresses (.clk, .now({in_b, in_a}), .later(loaded));
  lattice_delay #(.WIDTH(2 * A + 1), .CYCLES(BUTTERFLY + 3)) beside_lanes (
      .clk, .now({swap_2, read_addresses}), .later({late_swap, late_addresses}));

  assign done = under_way[BUTTERFLY+4];
  assign result = loading ? loaded : forward ? interleaved : halves;

  always_ff @(posedge clk) begin
    write <= loading ? under_way[1] : done;
    write_addresses <= loading ? read_addresses : late_addresses;
    written_rows <= (loading ? swap_2 : late_swap) ? {result[0+:ROW], result[ROW+:ROW]} : result;
  end

  lattice_queue #(.WIDTH(ROW)) queue (
      .clk, .reset, .has_room, .reserve(unloading && issue), .push(unloading && done),
      .pushed(halves[0+:ROW]), .valid(out_valid), .ready(out_ready), .data(out_row));
endmodule
