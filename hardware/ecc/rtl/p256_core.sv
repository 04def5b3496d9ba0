// Scalar multiplication on P-256: the scalar's register, and the order of the phases in each mode.
module p256_core (
    input logic clk,
    input logic reset_n,

    input  logic       start,
    input  logic [1:0] mode,
    output logic       busy,
    output logic       closing,  // about 1,400 cycles remain, or fewer
    output logic [1:0] outcome,

    // The scalar and the point by words, least significant first. While the core is busy, writes
    // are ignored and reads give zero. The result replaces the point.
    input  logic        scalar_write,
    input  logic        point_write,
    input  logic [ 3:0] word,
    input  logic [31:0] wdata,
    output logic [31:0] rdata,

    output logic random_wanted,
    input  logic random_valid,
    input  logic random_bit
);
  localparam logic [255:0] INVERSE_EXPONENT = p256_pkg::P - 256'd2;
  localparam logic [8:0] PADDED_TOP = 9'd257;

  logic [4:0] phase;
  logic [5:0] step;
  logic [8:0] index;  // of the bit in hand, in the scalar and then in the inverse's exponent
  logic [255:0] scalar;
  logic plain, ladder;
  logic [15:0] starved_cycles;

  // The ladder's two points fill one bank of two slots, and each step writes the other bank. A
  // fresh coin says which slot gets the doubling, so no address follows the key alone.
  logic bank, coin, source;

  // Whether bits `at` and `at - 1` of scalar + 3N differ, with a zero below bit 0. That sum names
  // the same point, and its top bit is always 257, so a short scalar looks like any other.
  function automatic logic padded_bits_differ(input logic [8:0] at);
    logic [258:0] padded;
    padded = {258'(scalar) + 258'd3 * 258'(p256_pkg::N), 1'b0};
    padded_bits_differ = padded[at+9'd1] ^ padded[at];
  endfunction

  logic scalar_bit;
  assign scalar_bit = scalar[index[7:0]];

  logic [1:0] slot_1, slot_2, slot_3;
  always_comb begin
    slot_1 = {bank, source};
    slot_2 = {bank, source};
    slot_3 = 2'd0;
    case (phase)
      p256_pkg::ADDITION: slot_3 = {1'b0, !plain};
      p256_pkg::SELECT: slot_1 = {1'b0, scalar_bit};
      p256_pkg::RANDOMISE: slot_3 = {bank, !coin};
      p256_pkg::FIRST_DOUBLING: {slot_1, slot_2, slot_3} = {bank, !coin, bank, !coin, bank, coin};
      p256_pkg::LADDER_ADDITION: {slot_1, slot_2, slot_3} = {bank, 1'b0, bank, 1'b1, !bank, !coin};
      p256_pkg::LADDER_DOUBLING: slot_3 = {!bank, coin};
      default: ;
    endcase
  end

  logic last, done, unexpected;
  logic [2:0] operation;
  logic [4:0] destination, left, right;
  logic [31:0] point_rdata;

  p256_microcode microcode (.*);
  p256_field field (
      .wipe(phase == p256_pkg::WIPE),
      .keep_point(outcome == p256_pkg::OK),
      .point_write(point_write && !busy),
      .point_word(word),
      .point_wdata(wdata),
      .*
  );

  assign busy = phase != p256_pkg::IDLE;
  assign rdata = busy ? 32'd0 : point_rdata;
  assign random_wanted = phase == p256_pkg::TOSS || operation == p256_pkg::RANDOM;

  task automatic finish(input logic [1:0] how);
    outcome <= how;
    phase   <= p256_pkg::WIPE;
  endtask

  // Goes on to the next lower bit with `again`, or to `afterwards` if there is none.
  task automatic next_bit(input logic [4:0] again, input logic [4:0] afterwards);
    phase <= index == 0 ? afterwards : again;
    index <= index - 9'd1;
  endtask

  logic [4:0] to_affine;
  assign to_affine = ladder ? p256_pkg::FROM_PROJECTIVE : p256_pkg::FROM_JACOBIAN;

  always_ff @(posedge clk) begin
    starved_cycles <= random_wanted && !random_valid ? starved_cycles + 16'd1 : 16'd0;
    if (done) step <= last ? 6'd0 : step + 6'd1;

    if (!reset_n) begin
      finish(p256_pkg::BAD_SCALAR);
    end else if (phase == p256_pkg::WIPE) begin
      scalar <= '0;
      {step, index, bank, coin, source, closing} <= '0;
      phase <= p256_pkg::IDLE;
    end else if (phase == p256_pkg::IDLE) begin
      if (scalar_write) scalar[32*word[2:0]+:32] <= wdata;
      if (start) begin
        plain  <= mode == p256_pkg::MODE_PLAIN;
        ladder <= mode != p256_pkg::MODE_PLAIN && mode != p256_pkg::MODE_ALWAYS;
        if (scalar == 0 || scalar >= p256_pkg::N) finish(p256_pkg::BAD_SCALAR);
        else phase <= p256_pkg::CHECK_POINT;
      end
    end else if (&starved_cycles) begin
      finish(p256_pkg::NO_RANDOMNESS);
    end else if (phase == p256_pkg::SKIP_ZEROS) begin
      if (scalar_bit) phase <= p256_pkg::TO_JACOBIAN;
      else index <= index - 9'd1;
    end else if (phase == p256_pkg::TOSS) begin
      if (random_valid) begin
        coin  <= random_bit;
        phase <= index == PADDED_TOP ? p256_pkg::RANDOMISE : p256_pkg::LADDER_ADDITION;
      end
    end else if (done && unexpected) begin
      finish(p256_pkg::BAD_POINT);
    end else if (done && last) begin
      case (phase)
        p256_pkg::CHECK_POINT: begin
          phase <= ladder ? p256_pkg::TOSS : p256_pkg::SKIP_ZEROS;
          index <= ladder ? PADDED_TOP : 9'd255;
        end

        p256_pkg::TO_JACOBIAN, p256_pkg::SELECT: next_bit(p256_pkg::DOUBLING, p256_pkg::INVERT_START);
        p256_pkg::DOUBLING:
        if (!plain || scalar_bit) phase <= p256_pkg::ADDITION;
        else next_bit(p256_pkg::DOUBLING, p256_pkg::INVERT_START);
        p256_pkg::ADDITION:
        if (plain) next_bit(p256_pkg::DOUBLING, p256_pkg::INVERT_START);
        else phase <= p256_pkg::SELECT;

        p256_pkg::RANDOMISE: phase <= p256_pkg::FIRST_DOUBLING;
        p256_pkg::LADDER_ADDITION: phase <= p256_pkg::LADDER_DOUBLING;
        p256_pkg::FIRST_DOUBLING, p256_pkg::LADDER_DOUBLING: begin
          // An equal bit doubles the same point again. After bit 0 this names the result.
          source <= coin ^ padded_bits_differ(index);
          if (phase == p256_pkg::LADDER_DOUBLING) bank <= !bank;
          next_bit(p256_pkg::TOSS, p256_pkg::INVERT_START);
        end

        p256_pkg::INVERT_START: begin
          phase <= p256_pkg::INVERT_SQUARE;
          index <= 9'd254;
        end
        p256_pkg::INVERT_SQUARE: begin
          closing <= index < 64;
          if (INVERSE_EXPONENT[index[7:0]]) phase <= p256_pkg::INVERT_MULTIPLY;
          else next_bit(p256_pkg::INVERT_SQUARE, to_affine);
        end
        p256_pkg::INVERT_MULTIPLY: next_bit(p256_pkg::INVERT_SQUARE, to_affine);
        default: finish(p256_pkg::OK);
      endcase
    end
  end
endmodule
