// PicoRV32 with RAM at 0, the P-256 peripheral at 0x1000_0000, and a port for other devices from
// 0x2000_0000 up.
module ecc_soc #(
    parameter int RAM_ADDRESS_BITS = 16,  // of words
    parameter FIRMWARE = ""  // a file for $readmemh
) (
    input  logic clk,
    input  logic reset_n,
    output logic trap,

    input logic trng_present,
    input logic trng_valid,
    input logic trng_bit,

    // A device answers in the cycle in which it is asked.
    output logic        io_valid,
    output logic [31:0] io_address,
    output logic [ 3:0] io_wstrb,
    output logic [31:0] io_wdata,
    input  logic [31:0] io_rdata
);
  logic valid, ready, read_ahead;
  logic [31:0] address, wdata, rdata;
  logic [3:0] wstrb;
  /* verilator lint_off UNUSEDSIGNAL */
  logic [31:0] next_address;  // the RAM takes only the bits that it has
  /* verilator lint_on UNUSEDSIGNAL */

  /* verilator lint_off PINMISSING */
  picorv32 #(
      .ENABLE_COUNTERS(0),
      .ENABLE_MUL(1),
      .ENABLE_DIV(1)
  ) cpu (
      .clk,
      .resetn(reset_n),
      .trap,
      .mem_valid(valid),
      .mem_ready(ready),
      .mem_addr(address),
      .mem_wdata(wdata),
      .mem_wstrb(wstrb),
      .mem_rdata(rdata),
      .mem_la_read(read_ahead),
      .mem_la_addr(next_address),
      .pcpi_wr(1'b0),
      .pcpi_rd(32'd0),
      .pcpi_wait(1'b0),
      .pcpi_ready(1'b0),
      .irq(32'd0)
  );
  /* verilator lint_on PINMISSING */

  logic at_ram, at_p256;
  assign at_ram  = address[31:28] == 4'd0;
  assign at_p256 = address[31:28] == 4'd1;

  logic [31:0] ram[2**RAM_ADDRESS_BITS];
  logic [31:0] ram_rdata;
  initial if (FIRMWARE != "") $readmemh(FIRMWARE, ram);
  always_ff @(posedge clk) begin
    if (read_ahead) ram_rdata <= ram[next_address[2+:RAM_ADDRESS_BITS]];
    for (int i = 0; i < 4; i++) begin
      if (valid && at_ram && wstrb[i]) ram[address[2+:RAM_ADDRESS_BITS]][8*i+:8] <= wdata[8*i+:8];
    end
  end

  logic p256_ready;
  logic [31:0] p256_rdata;
  p256_peripheral p256 (
      .valid(valid && at_p256),
      .ready(p256_ready),
      .write(&wstrb),
      .address(address[6:2]),
      .rdata(p256_rdata),
      .*
  );

  assign io_valid = valid && !at_ram && !at_p256;
  assign io_address = address;
  assign io_wstrb = wstrb;
  assign io_wdata = wdata;
  assign ready = !at_p256 || p256_ready;
  assign rdata = at_ram ? ram_rdata : at_p256 ? p256_rdata : io_rdata;
endmodule
