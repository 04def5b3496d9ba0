// What the parts of the P-256 core share.
package p256_pkg;
  // The field's prime and the group's order.
  localparam logic [255:0] P = 256'hffffffff00000001000000000000000000000000ffffffffffffffffffffffff;
  localparam logic [255:0] N = 256'hffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551;

  // Any other value selects the ladder.
  localparam logic [1:0] MODE_PLAIN = 2'd1;
  localparam logic [1:0] MODE_ALWAYS = 2'd2;

  localparam logic [1:0] OK = 2'd0;
  localparam logic [1:0] BAD_POINT = 2'd1;
  localparam logic [1:0] BAD_SCALAR = 2'd2;
  localparam logic [1:0] NO_RANDOMNESS = 2'd3;

  // Field operations. MUL is Montgomery's: a * b / 2^256.
  localparam logic [2:0] NOTHING = 3'd0;
  localparam logic [2:0] MUL = 3'd1;
  localparam logic [2:0] ADD = 3'd2;
  localparam logic [2:0] SUB = 3'd3;
  localparam logic [2:0] RANDOM = 3'd4;
  localparam logic [2:0] EXPECT_EQUAL = 3'd5;

  // Operands: four slots of three coordinates, five temporaries, then constants.
  // The point that the bus reads and writes is in the last slot.
  localparam logic [4:0] POINT_X = 5'd9;
  localparam logic [4:0] POINT_Y = 5'd10;
  localparam logic [4:0] FIRST_TEMPORARY = 5'd12;
  localparam int REGISTERS = 17;
  localparam logic [4:0] ZERO = 5'd17;
  localparam logic [4:0] ONE = 5'd18;
  localparam logic [4:0] MONTGOMERY_ONE = 5'd19;
  localparam logic [4:0] MONTGOMERY_B = 5'd20;
  localparam logic [4:0] R_SQUARED = 5'd21;

  typedef enum logic [4:0] {
    IDLE,
    CHECK_POINT,
    SKIP_ZEROS,
    TO_JACOBIAN,
    DOUBLING,
    ADDITION,
    SELECT,
    TOSS,
    RANDOMISE,
    FIRST_DOUBLING,
    LADDER_ADDITION,
    LADDER_DOUBLING,
    INVERT_START,
    INVERT_SQUARE,
    INVERT_MULTIPLY,
    FROM_JACOBIAN,
    FROM_PROJECTIVE,
    WIPE
  } phase_t;
endpackage
