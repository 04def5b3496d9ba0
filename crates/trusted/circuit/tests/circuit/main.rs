mod formats;
mod rules;
mod universal;

use priviot_circuit::{Bits, Circuit, Code, LANES, Machine};

fn random_bits(random: &mut fastrand::Rng, count: usize) -> Bits {
    (0..count).map(|_| random.u8(..2)).collect()
}

/// By the plain evaluator, after checking that the machine agrees, alone and in its last lane.
fn evaluate(circuit: &Circuit, inputs: &Bits, program: &Bits) -> Bits {
    let code = Code::new(circuit);
    let outputs = circuit.evaluate_plainly(inputs, program);
    assert!(code.evaluate(inputs, program).unwrap() == outputs);
    let mut machine = Machine::new(code.header.registers, program);
    machine.start(inputs.iter().map(|bit| [u64::from(bit) << 63 | 5; LANES / 64]));
    code.decoded().into_iter().for_each(|step| machine.run(step));
    assert!(
        Bits::from_iter(machine.outputs().iter().map(|word| (word[LANES / 64 - 1] >> 63) as u8))
            == outputs
    );
    outputs
}
