//! Prints how many rows a second the circuit on standard input takes, one at a time. Its steps are
//! decoded beforehand, and nothing is decrypted, so this is the best that one row at a time can do.

use std::{
    hint::black_box,
    io::stdin,
    time::{Duration, Instant},
};

use priviot_circuit::{Bits, Code, Machine, read};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let code = Code::new(&read(stdin().lock(), None)?.circuit);
    let steps = code.decoded();
    let program = Bits::from_iter((0..code.header.program_bits).map(|bit| bit as u8));
    let mut machine = Machine::new(code.header.registers, &program);
    let start = Instant::now();
    let mut rows = 0_u32;
    while start.elapsed() < Duration::from_secs(1) {
        for _ in 0..100 {
            machine.start(std::iter::repeat_n(black_box(rows as u8), code.header.input_bits));
            steps.iter().for_each(|step| machine.run(*step));
            black_box(machine.outputs());
            rows += 1;
        }
    }
    println!("{}", f64::from(rows) / start.elapsed().as_secs_f64());
    Ok(())
}
