// The core and its random source as 32-bit registers on a valid/ready bus.
module p256_peripheral (
    input logic clk,
    input logic reset_n,

    input  logic        valid,
    output logic        ready,
    input  logic        write,
    input  logic [ 4:0] address,  // in words
    input  logic [31:0] wdata,
    output logic [31:0] rdata,

    // A true random source offers a fresh bit in each cycle in which `trng_valid` is high.
    input logic trng_present,
    input logic trng_valid,
    input logic trng_bit
);
  localparam logic [4:0] START = 5'd0, STATUS = 5'd1, OUTCOME = 5'd2, RANDOM = 5'd3;

  logic writing, at_scalar, at_point;
  assign writing   = valid && write;
  assign at_scalar = address[4:3] == 2'b01;
  assign at_point  = address[4];

  logic busy, closing, random_wanted, random_valid, random_bit;
  logic [1:0] outcome;
  logic [31:0] lfsr, point_rdata;

  random_source randomness (
      .stir(writing && address == RANDOM),
      .stir_with(wdata),
      .*
  );
  p256_core core (
      .start(writing && address == START),
      .mode(wdata[1:0]),
      .scalar_write(writing && at_scalar),
      .point_write(writing && at_point),
      .word(address[3:0]),
      .rdata(point_rdata),
      .*
  );

  // Reading OUTCOME waits for the core, so the CPU resumes in the same cycle whatever it ran before.
  assign ready = !(busy && !write && address == OUTCOME);

  always_comb begin
    case (address)
      STATUS:  rdata = {29'd0, trng_present, busy && !closing, busy};
      OUTCOME: rdata = {30'd0, outcome};
      RANDOM:  rdata = lfsr;
      default: rdata = at_point ? point_rdata : 32'd0;
    endcase
  end
endmodule
