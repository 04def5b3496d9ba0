// The register file, and arithmetic modulo P on it. No operand changes the time that an operation
// takes: 11 cycles for MUL, 3 for ADD and SUB, 2 for a comparison.
module p256_field (
    input logic clk,

    // Held steady until `done`. `unexpected` is a comparison's verdict, valid with `done`.
    input  logic [2:0] operation,
    input  logic [4:0] destination,
    input  logic [4:0] left,
    input  logic [4:0] right,
    output logic       done,
    output logic       unexpected,

    input logic random_valid,
    input logic random_bit,

    // Abandons the operation, and zeroes everything but a point that is to be kept.
    input logic wipe,
    input logic keep_point,

    // The point by words, least significant first: x is 0 to 7, and y is 8 to 15.
    input  logic        point_write,
    input  logic [ 3:0] point_word,
    input  logic [31:0] point_wdata,
    output logic [31:0] point_rdata
);
  localparam logic [1:0] LOAD = 2'd0, COMPUTE = 2'd1, STORE = 2'd2;

  (* nomem2reg *) logic [255:0] registers[p256_pkg::REGISTERS];
  logic [255:0] a, b;
  // The eight 64-bit products of a's words with one word of b. Alternate ones do not overlap.
  logic [255:0] even_products, odd_products;
  logic [256:0] sum;  // below 2P
  logic [  1:0] stage;
  logic [  7:0] count;

  function automatic logic [255:0] operand(input logic [4:0] name);
    case (name)
      p256_pkg::ZERO: operand = 256'd0;
      p256_pkg::ONE: operand = 256'd1;
      p256_pkg::MONTGOMERY_ONE:
      operand = 256'h00000000fffffffeffffffffffffffffffffffff000000000000000000000001;
      p256_pkg::MONTGOMERY_B:
      operand = 256'hdc30061d04874834e5a220abf7212ed6acf005cd78843090d89cdf6229c4bddf;
      p256_pkg::R_SQUARED:
      operand = 256'h00000004fffffffdfffffffffffffffefffffffbffffffff0000000000000003;
      default: operand = registers[name];
    endcase
  endfunction

  // t / 2^32 modulo P. As P is -1 modulo 2^32, adding q * P for the low word q clears that word,
  // and q * (P + 1) / 2^32 is a few shifted copies of q.
  function automatic logic [256:0] drop_word(input logic [288:0] t);
    logic [31:0] q;
    q = t[31:0];
    drop_word = t[288:32] + {1'b0, {q, 32'd0} - {32'd0, q}, q, 64'd0, q, 64'd0};
  endfunction

  function automatic logic [255:0] reduced(input logic [256:0] value);
    logic [256:0] difference;
    difference = value - {1'b0, p256_pkg::P};
    reduced = difference[256] ? value[255:0] : difference[255:0];
  endfunction

  logic comparing;
  logic [31:0] digit;
  logic [4:0] point_register;
  assign comparing = operation == p256_pkg::EXPECT_EQUAL;
  assign digit = b[32*count[2:0]+:32];
  assign done = stage == STORE;
  assign unexpected = comparing && a != b;
  assign point_register = point_word[3] ? p256_pkg::POINT_Y : p256_pkg::POINT_X;
  assign point_rdata = registers[point_register][32*point_word[2:0]+:32];

  always_ff @(posedge clk) begin
    if (wipe) begin
      for (int i = 0; i < p256_pkg::REGISTERS; i++) begin
        if (!keep_point || (5'(i) != p256_pkg::POINT_X && 5'(i) != p256_pkg::POINT_Y))
          registers[i] <= '0;
      end
      a <= '0;
      b <= '0;
      even_products <= '0;
      odd_products <= '0;
      sum <= '0;
      stage <= LOAD;
    end else if (point_write) begin
      registers[point_register][32*point_word[2:0]+:32] <= point_wdata;
    end else if (stage == STORE) begin
      if (!comparing) registers[destination] <= reduced(sum);
      stage <= LOAD;
    end else if (stage == COMPUTE) begin
      case (operation)
        p256_pkg::MUL: begin
          // A pipeline of two stages: one word's products are added while the next word's are made.
          if (count != 8) begin
            for (int i = 0; i < 4; i++) begin
              even_products[64*i+:64] <= 64'(a[64*i+:32]) * 64'(digit);
              odd_products[64*i+:64]  <= 64'(a[64*i+32+:32]) * 64'(digit);
            end
          end else stage <= STORE;
          if (count == 0) sum <= '0;
          else sum <= drop_word(289'(sum) + 289'(even_products) + {1'b0, odd_products, 32'd0});
          count <= count + 8'd1;
        end
        p256_pkg::RANDOM:
        if (random_valid) begin
          sum   <= {1'b0, sum[254:0], random_bit};
          count <= count + 8'd1;
          if (count == 255) stage <= STORE;
        end
        p256_pkg::SUB: begin
          sum   <= 257'(a) + 257'(p256_pkg::P) - 257'(b);
          stage <= STORE;
        end
        default: begin
          sum   <= 257'(a) + 257'(b);
          stage <= STORE;
        end
      endcase
    end else if (operation != p256_pkg::NOTHING) begin
      a <= operand(left);
      b <= operand(right);
      count <= '0;
      stage <= comparing ? STORE : COMPUTE;
    end
  end
endmodule
