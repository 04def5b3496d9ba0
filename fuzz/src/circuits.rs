//! Circuits in five formats, their compiled steps, and rules.

use priviot_circuit::{
    Bits, Circuit, Code, Format, Header, StreamedRun, TableOrder, read, read_program,
    rule::Rule,
    universal::{Function, program_widths, write_circuit, write_program},
};

use crate::{Parser, join, json, parser, references, split, text_parser};

const ORDER: Option<TableOrder> = Some(TableOrder::FirstLow);
pub const HALF_ADDER: &str = "2 4\n1 1 2\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n";
const FILES: [&str; 5] = [
    HALF_ADDER,
    "5 8\n2 1 1\n1 2\n\n1 1 1 2 EQ\n4 2 0 0 2 1 3 4 MAND\n1 1 1 5 INV\n2 1 3 1 6 XOR\n1 1 4 7 EQW\n",
    "# adder\nS 7\nC 9\n0 -2\n1 -3\nI 7 20\nM 7 20 9 21\nA 7 9 22\nX 22 -2 23\nDFFs:\nO 21 23\n",
    "0 input //a\n1 input\n2 3 gate arity 3 table [0 1 1 0 0 1 1 0] [0 0 0 1 0 0 0 1] inputs [0 1 1]\noutputs 2 3",
    "0 input\n1 input\n2 output gate arity 2 table [ 0 1 0 0 ] inputs [ 0 1 ]",
];
const RULES: [&str; 3] = [
    include_str!("../../examples/secret-rule/mildew.rule"),
    "input a: -3 to 4\ninput b: bool\noutput c: 0 to 9 = min(abs(a * a - 2), max(a, 1)) / 0.5",
    "input a: 0 to 1 step 0.25\noutput b: bool = not (a == 0.5 or -a != 1)",
];
/// Larger ones only take longer.
const WIRES_MAX: usize = 5_000;
const UNIVERSAL_POLES_MAX: usize = 40;

pub fn parsers() -> Vec<Parser> {
    let adder = read(HALF_ADDER.as_bytes(), None).unwrap().circuit;
    let function = Function::new(&adder).unwrap();
    let code = Code::new(&adder);
    let universal = function.sizes().circuit().unwrap();
    let mut wiring = Vec::new();
    let mut program = Vec::new();
    write_circuit(&universal, &mut wiring).unwrap();
    write_program(&universal, &function.program(function.sizes()).unwrap(), &mut program).unwrap();
    let published = references("circuits", "").into_iter().filter(|file| file.len() < 10_000);
    let files = Vec::from_iter(FILES.map(Vec::from).into_iter().chain([wiring]).chain(published));
    let codes = [code, Code::new(&universal)].map(|code| join(json(&code.header), code.steps));
    vec![
        format("bristol", &files, &[Format::BristolOld, Format::BristolFashion]),
        format("aby", &files, &[Format::Aby]),
        format("shdl", &files, &[Format::Shdl]),
        format("universal", &files, &[Format::Universal]),
        parser("values", [program], move |input| {
            read_program(input, program_widths(&universal)).ok().map(drop)
        }),
        text_parser("values", ["1 0x1", "1:1 0:1"], |input| {
            let values = Vec::from_iter(input.split(' ').map(String::from));
            let inputs = FILES.map(|file| read(file.as_bytes(), ORDER).unwrap().input(&values));
            inputs.into_iter().find_map(Result::ok).map(drop)
        }),
        text_parser("rule", RULES, |input| {
            let rule = Rule::parse(input).ok()?;
            assert!(rule.interface.is_sound());
            evaluate(&rule.compile().ok()?);
            Some(())
        }),
        parser("steps", codes, |input| {
            let (header, steps) = split(input);
            let header: Header = serde_json::from_slice(header).ok()?;
            header.check().ok()?;
            let sizes = [header.registers, header.program_bits, header.output_bits()];
            sizes.iter().all(|size| *size <= WIRES_MAX).then_some(())?;
            let inputs = bits(header.input_bits);
            let program = bits(header.program_bits);
            let mut run = StreamedRun::new(&header, &inputs, &program).ok()?;
            steps.chunks(7).for_each(|piece| run.feed(piece));
            run.finish().ok().map(|outputs| drop(outputs.to_hex(&header.outputs)))
        }),
    ]
}

fn format(name: &'static str, files: &[Vec<u8>], formats: &'static [Format]) -> Parser {
    let is_own =
        |file: &[u8]| read(file, ORDER).is_ok_and(|source| formats.contains(&source.format));
    parser(name, files.iter().filter(|file| is_own(file)), |input| {
        let source = read(input, ORDER).ok()?;
        formats.contains(&source.format).then_some(())?;
        drop(source.input(&["1".into(), "0x3".into()]));
        evaluate(&source.circuit);
        Some(())
    })
}

pub fn bits(count: usize) -> Bits {
    (0..count).map(|place| (place.count_ones() & 1) as u8).collect()
}

/// The circuit, its steps and its universal circuit must agree.
fn evaluate(circuit: &Circuit) {
    if circuit.input_bits() > WIRES_MAX || circuit.summary().gates > WIRES_MAX {
        return;
    }
    let inputs = bits(circuit.input_bits());
    let program = bits(circuit.program_bits());
    let hex = |outputs: Bits| outputs.to_hex(circuit.outputs());
    let expected = hex(circuit.evaluate_plainly(&inputs, &program));
    assert_eq!(hex(Code::new(circuit).evaluate(&inputs, &program).unwrap()), expected);
    let Ok(function) = Function::new(circuit) else { return };
    let sizes = function.sizes();
    if sizes.check().is_ok_and(|poles| poles <= UNIVERSAL_POLES_MAX) {
        let program = function.program(sizes).unwrap();
        assert_eq!(hex(sizes.circuit().unwrap().evaluate_plainly(&inputs, &program)), expected);
    }
}
