use priviot_circuit::{
    Bits, Circuit, Code, Gate, Table, read, read_program,
    universal::{Function, Sizes, program_widths, write_circuit, write_program},
};

use crate::{evaluate, random_bits};

fn random_circuit(random: &mut fastrand::Rng) -> Circuit {
    let mut wires = random.u32(1..12);
    let mut circuit = Circuit::new(vec![wires as usize]).unwrap();
    for _ in 0..random.usize(..120) {
        // Half are XOR, which keeps the wires from all turning constant.
        let table = if random.bool() { Table::XOR } else { Table(random.u8(..16)) };
        wires = 1 + circuit
            .push(
                Gate::Fixed(table),
                [random.u32(..wires), random.u32(wires.saturating_sub(5)..wires)],
            )
            .unwrap();
    }
    circuit.output(Vec::from_iter((0..random.usize(1..20)).map(|_| random.u32(..wires)))).unwrap();
    circuit
}

#[test]
fn a_programmed_universal_circuit_is_the_circuit() {
    for seed in 0..400 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let circuit = random_circuit(random);
        let function = Function::new(&circuit).unwrap();
        let sizes = Sizes { gates: function.sizes().gates + random.usize(..9), ..function.sizes() };
        let universal = sizes.circuit().unwrap();
        let program = function.program(sizes).unwrap();
        for _ in 0..6 {
            let inputs = random_bits(random, sizes.input_bits);
            assert!(
                evaluate(&universal, &inputs, &program)
                    == evaluate(&circuit, &inputs, &Bits::default()),
                "seed {seed}"
            );
        }

        let mut wiring = Vec::new();
        let mut numbers = Vec::new();
        write_circuit(&universal, &mut wiring).unwrap();
        write_program(&universal, &program, &mut numbers).unwrap();
        assert_eq!(
            Code::new(&read(&wiring[..], None).unwrap().circuit).header,
            Code::new(&universal).header
        );
        assert!(read_program(&numbers[..], program_widths(&universal)).unwrap() == program);
        assert!(read_program(&numbers[..numbers.len() - 3], program_widths(&universal)).is_err());
        assert!(function.program(Sizes { gates: function.sizes().gates - 1, ..sizes }).is_err());
    }
}

#[test]
fn it_is_no_larger_than_the_published_ones() {
    for (gates, and_size) in [(100, 2_139), (1_000, 36_317), (10_000, 524_457)] {
        assert!(
            Sizes { input_bits: 2, gates, output_bits: 1 }.circuit().unwrap().summary().and_size
                <= and_size
        );
    }
}
