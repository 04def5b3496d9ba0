// The field operations that make up each phase. A phase reads points 1 and 2 and writes point 3;
// the sequencer says which slot holds each.
module p256_microcode (
    input logic [4:0] phase,
    input logic [5:0] step,
    input logic [1:0] slot_1,
    input logic [1:0] slot_2,
    input logic [1:0] slot_3,

    output logic       last,
    output logic [2:0] operation,
    output logic [4:0] destination,
    output logic [4:0] left,
    output logic [4:0] right
);
  localparam logic MORE = 1'b0, LAST = 1'b1;
  localparam logic [2:0] MUL = p256_pkg::MUL, ADD = p256_pkg::ADD, SUB = p256_pkg::SUB;
  localparam logic [2:0] RANDOM = p256_pkg::RANDOM;
  localparam logic [2:0] EXPECT_EQUAL = p256_pkg::EXPECT_EQUAL;

  localparam logic [4:0] X1 = 0, Y1 = 1, Z1 = 2, X2 = 3, Y2 = 4, Z2 = 5, X3 = 6, Y3 = 7, Z3 = 8;
  localparam logic [4:0] PX = p256_pkg::POINT_X, PY = p256_pkg::POINT_Y;
  localparam logic [4:0] T0 = p256_pkg::FIRST_TEMPORARY;
  localparam logic [4:0] T1 = T0 + 1, T2 = T0 + 2, T3 = T0 + 3, T4 = T0 + 4;
  localparam logic [4:0] ZERO = p256_pkg::ZERO, ONE = p256_pkg::ONE, B = p256_pkg::MONTGOMERY_B;
  localparam logic [4:0] MONTGOMERY_ONE = p256_pkg::MONTGOMERY_ONE, R_SQUARED = p256_pkg::R_SQUARED;

  function automatic logic [4:0] placed(input logic [4:0] name, input logic [5:0] slots);
    if (name <= Z1) placed = 5'd3 * 5'(slots[5:4]) + name;
    else if (name <= Z2) placed = 5'd3 * 5'(slots[3:2]) + name - X2;
    else if (name <= Z3) placed = 5'd3 * 5'(slots[1:0]) + name - X3;
    else placed = name;
  endfunction

  logic [18:0] word;
  assign last = word[18];
  assign operation = word[17:15];
  assign destination = placed(word[14:10], {slot_1, slot_2, slot_3});
  assign left = placed(word[9:5], {slot_1, slot_2, slot_3});
  assign right = placed(word[4:0], {slot_1, slot_2, slot_3});

  always_comb begin
    case (phase)
      // Both coordinates are below P, since reducing changes neither, and y^2 = x^3 - 3x + b.
      p256_pkg::CHECK_POINT:
      case (step)
        0: word = {MORE, ADD, T0, PX, ZERO};
        1: word = {MORE, EXPECT_EQUAL, ZERO, T0, PX};
        2: word = {MORE, ADD, T0, PY, ZERO};
        3: word = {MORE, EXPECT_EQUAL, ZERO, T0, PY};
        4: word = {MORE, MUL, PX, PX, R_SQUARED};
        5: word = {MORE, MUL, PY, PY, R_SQUARED};
        6: word = {MORE, MUL, T0, PX, PX};
        7: word = {MORE, MUL, T0, T0, PX};
        8: word = {MORE, SUB, T0, T0, PX};
        9: word = {MORE, SUB, T0, T0, PX};
        10: word = {MORE, SUB, T0, T0, PX};
        11: word = {MORE, ADD, T0, T0, B};
        12: word = {MORE, MUL, T1, PY, PY};
        default: word = {LAST, EXPECT_EQUAL, ZERO, T0, T1};
      endcase
      p256_pkg::TO_JACOBIAN:
      case (step)
        0: word = {MORE, ADD, X3, PX, ZERO};
        1: word = {MORE, ADD, Y3, PY, ZERO};
        default: word = {LAST, ADD, Z3, MONTGOMERY_ONE, ZERO};
      endcase

      // Jacobian coordinates, with a = -3. It may work in place.
      p256_pkg::DOUBLING:
      case (step)
        0: word = {MORE, MUL, T0, Z1, Z1};
        1: word = {MORE, SUB, T1, X1, T0};
        2: word = {MORE, ADD, T0, X1, T0};
        3: word = {MORE, MUL, T1, T1, T0};
        4: word = {MORE, ADD, T0, T1, T1};
        5: word = {MORE, ADD, T1, T0, T1};
        6: word = {MORE, MUL, T2, Y1, Y1};
        7: word = {MORE, ADD, T2, T2, T2};
        8: word = {MORE, ADD, T3, T2, T2};
        9: word = {MORE, MUL, T2, T2, T3};
        10: word = {MORE, MUL, T3, T3, X1};
        11: word = {MORE, MUL, Z3, Y1, Z1};
        12: word = {MORE, ADD, Z3, Z3, Z3};
        13: word = {MORE, MUL, X3, T1, T1};
        14: word = {MORE, SUB, X3, X3, T3};
        15: word = {MORE, SUB, X3, X3, T3};
        16: word = {MORE, SUB, T3, T3, X3};
        17: word = {MORE, MUL, T3, T3, T1};
        default: word = {LAST, SUB, Y3, T3, T2};
      endcase

      // Jacobian plus the affine point. It may work in place. It is wrong for equal or opposite
      // points, which no scalar below N brings to an addition whose result is kept.
      p256_pkg::ADDITION:
      case (step)
        0: word = {MORE, MUL, T0, Z1, Z1};
        1: word = {MORE, MUL, T1, T0, Z1};
        2: word = {MORE, MUL, T0, T0, PX};
        3: word = {MORE, MUL, T1, T1, PY};
        4: word = {MORE, SUB, T0, T0, X1};
        5: word = {MORE, SUB, T1, T1, Y1};
        6: word = {MORE, MUL, Z3, Z1, T0};
        7: word = {MORE, MUL, T2, T0, T0};
        8: word = {MORE, MUL, T3, T2, T0};
        9: word = {MORE, MUL, T2, T2, X1};
        10: word = {MORE, ADD, T0, T2, T2};
        11: word = {MORE, MUL, X3, T1, T1};
        12: word = {MORE, SUB, X3, X3, T0};
        13: word = {MORE, SUB, X3, X3, T3};
        14: word = {MORE, SUB, T2, T2, X3};
        15: word = {MORE, MUL, T2, T2, T1};
        16: word = {MORE, MUL, T3, T3, Y1};
        default: word = {LAST, SUB, Y3, T2, T3};
      endcase
      p256_pkg::SELECT:
      case (step)
        0: word = {MORE, ADD, X3, X1, ZERO};
        1: word = {MORE, ADD, Y3, Y1, ZERO};
        default: word = {LAST, ADD, Z3, Z1, ZERO};
      endcase

      // (x, y) becomes (rx : ry : r) for a fresh r. That is not zero: 0 and P both have runs of
      // equal bits longer than the random source lets through.
      p256_pkg::RANDOMISE:
      case (step)
        0: word = {MORE, RANDOM, Z3, ZERO, ZERO};
        1: word = {MORE, MUL, X3, PX, Z3};
        default: word = {LAST, MUL, Y3, PY, Z3};
      endcase

      // The complete addition of Renes, Costello and Batina for a = -3, in projective coordinates.
      // It is right for every pair of points, so it also doubles. It cannot work in place.
      p256_pkg::FIRST_DOUBLING, p256_pkg::LADDER_ADDITION, p256_pkg::LADDER_DOUBLING:
      case (step)
        0: word = {MORE, MUL, T0, X1, X2};
        1: word = {MORE, MUL, T1, Y1, Y2};
        2: word = {MORE, MUL, T2, Z1, Z2};
        3: word = {MORE, ADD, T3, X1, Y1};
        4: word = {MORE, ADD, T4, X2, Y2};
        5: word = {MORE, MUL, T3, T3, T4};
        6: word = {MORE, ADD, T4, T0, T1};
        7: word = {MORE, SUB, T3, T3, T4};
        8: word = {MORE, ADD, T4, Y1, Z1};
        9: word = {MORE, ADD, X3, Y2, Z2};
        10: word = {MORE, MUL, T4, T4, X3};
        11: word = {MORE, ADD, X3, T1, T2};
        12: word = {MORE, SUB, T4, T4, X3};
        13: word = {MORE, ADD, X3, X1, Z1};
        14: word = {MORE, ADD, Y3, X2, Z2};
        15: word = {MORE, MUL, X3, X3, Y3};
        16: word = {MORE, ADD, Y3, T0, T2};
        17: word = {MORE, SUB, Y3, X3, Y3};
        18: word = {MORE, MUL, Z3, B, T2};
        19: word = {MORE, SUB, X3, Y3, Z3};
        20: word = {MORE, ADD, Z3, X3, X3};
        21: word = {MORE, ADD, X3, X3, Z3};
        22: word = {MORE, SUB, Z3, T1, X3};
        23: word = {MORE, ADD, X3, T1, X3};
        24: word = {MORE, MUL, Y3, B, Y3};
        25: word = {MORE, ADD, T1, T2, T2};
        26: word = {MORE, ADD, T2, T1, T2};
        27: word = {MORE, SUB, Y3, Y3, T2};
        28: word = {MORE, SUB, Y3, Y3, T0};
        29: word = {MORE, ADD, T1, Y3, Y3};
        30: word = {MORE, ADD, Y3, T1, Y3};
        31: word = {MORE, ADD, T1, T0, T0};
        32: word = {MORE, ADD, T0, T1, T0};
        33: word = {MORE, SUB, T0, T0, T2};
        34: word = {MORE, MUL, T1, T4, Y3};
        35: word = {MORE, MUL, T2, T0, Y3};
        36: word = {MORE, MUL, Y3, X3, Z3};
        37: word = {MORE, ADD, Y3, Y3, T2};
        38: word = {MORE, MUL, X3, T3, X3};
        39: word = {MORE, SUB, X3, X3, T1};
        40: word = {MORE, MUL, Z3, T4, Z3};
        41: word = {MORE, MUL, T1, T3, T0};
        default: word = {LAST, ADD, Z3, Z3, T1};
      endcase

      // T0 becomes Z^(P - 2), which is 1 / Z. The accumulator is cleared first: it may still hold
      // this very Z, and whether it switches would give away the scalar's last bit.
      p256_pkg::INVERT_START:
      case (step)
        0: word = {MORE, ADD, T0, ZERO, ZERO};
        default: word = {LAST, ADD, T0, Z1, ZERO};
      endcase
      p256_pkg::INVERT_SQUARE: word = {LAST, MUL, T0, T0, T0};
      p256_pkg::INVERT_MULTIPLY: word = {LAST, MUL, T0, T0, Z1};

      // Multiplying by a plain 1 leaves Montgomery form.
      p256_pkg::FROM_JACOBIAN:
      case (step)
        0: word = {MORE, MUL, T1, T0, T0};
        1: word = {MORE, MUL, T0, T1, T0};
        2: word = {MORE, MUL, T1, T1, ONE};
        3: word = {MORE, MUL, T0, T0, ONE};
        4: word = {MORE, MUL, PX, X1, T1};
        default: word = {LAST, MUL, PY, Y1, T0};
      endcase
      p256_pkg::FROM_PROJECTIVE:
      case (step)
        0: word = {MORE, MUL, T0, T0, ONE};
        1: word = {MORE, MUL, PX, X1, T0};
        default: word = {LAST, MUL, PY, Y1, T0};
      endcase

      default: word = {LAST, p256_pkg::NOTHING, ZERO, ZERO, ZERO};
    endcase
  end
endmodule
