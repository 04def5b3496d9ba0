//! The command's tests hold the published circuits to their known answers.

use priviot_circuit::{Bits, Code, Format, StreamedRun, TableOrder, read};

use crate::evaluate;

/// Each is a half adder: the sum, then the carry.
const ORDER: Option<TableOrder> = Some(TableOrder::FirstLow);
const ADDERS: [(&str, Format); 4] = [
    (
        "5 8\n2 1 1\n1 2\n\n1 1 1 2 EQ\n4 2 0 0 2 1 3 4 MAND\n1 1 1 5 INV\n2 1 3 1 6 XOR\n1 1 4 7 EQW\n",
        Format::BristolFashion,
    ),
    ("2 4\n1 1 2\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n", Format::BristolOld),
    (
        "# adder\nS 7\nC 9\n0 -2\n1 -3\nI 7 20\nM 7 20 9 21\nA 7 9 22\nX 22 -2 23\nDFFs:\nO 21 23\n",
        Format::Aby,
    ),
    (
        "0 input //a\n1 input\n2 3 gate arity 3 table [0 1 1 0 0 1 1 0] [ 0 0 0 1 0 0 0 1 ] inputs [ 0 1 1 ]\noutputs 2 3",
        Format::Shdl,
    ),
];

#[test]
fn each_format_reads_alike_however_it_was_saved() {
    for (text, format) in ADDERS {
        let hash =
            |text: &str| Code::new(&read(text.as_bytes(), ORDER).unwrap().circuit).header.hash();
        for saved in [
            text.replace('\n', "\r\n"),
            format!("\u{feff}{text}\n\n"),
            text.replace(' ', " \t"),
            text.trim_end().into(),
        ] {
            assert_eq!(hash(&saved), hash(text), "{saved}");
        }
        let source = read(text.as_bytes(), ORDER).unwrap();
        assert_eq!(source.format, format);
        for (a, b) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let sum = evaluate(&source.circuit, &Bits::from_iter([a, b]), &Bits::default());
            assert_eq!(sum.to_hex(&[2]), [(a + b).to_string()], "{format:?}");
        }
    }
}

#[test]
fn an_asymmetric_shdl_table_is_a_named_ambiguity() {
    let text = "0 input\n1 input\n2 output gate arity 2 table [ 0 1 0 0 ] inputs [ 0 1 ]";
    assert_eq!(read(text.as_bytes(), None).err().unwrap().code, priviot_error::Code::Ambiguous);
    for (order, expected) in [(TableOrder::FirstLow, 1), (TableOrder::FirstHigh, 0)] {
        let circuit = read(text.as_bytes(), Some(order)).unwrap().circuit;
        assert_eq!(evaluate(&circuit, &Bits::from_iter([1, 0]), &Bits::default()).get(0), expected);
    }
}

#[test]
fn a_bad_circuit_gets_an_error_with_its_line() {
    for (text, expected) in [
        ("2 4\n1 1 1\n\n2 1 0 3 2 XOR\n2 1 0 2 3 AND", "line 4: wire 3 is read before"),
        ("S 0\nX 0 1 1\nO 1", "line 2: wire 1 is read before"),
        (
            "0 input\n1 output gate arity 1 table [ 0 1 ] inputs [ 1 ]",
            "line 2: wire 1 is read before",
        ),
        ("C 0 1\nX 0 3 2 3\nO 2", "line 2: wire 3 is read before"),
        ("3 5\n1 1 1\n2 1 0 1 2 XOR\n", "line 3: the file ends after 1 of its 3 gates"),
        ("1 3\n1 1 1\n2 1 0 1 2 XO", "line 3: there is no gate \"XO\""),
        ("1 3\n1 1 1\n2 1 0 1 1 XOR", "line 3: wire 1 is set twice"),
        ("1 3\n1 1 1\n2 1 0 1 2 XOR\n2 1 0 1 2 XOR", "line 4: the header promises only 1"),
        ("S 0 1\nX 0 1 2\nA 0 1", "line 3: the file has a line that ends too soon"),
        ("S 0 1\nX 0 1 2\n", "line 2: the file names no output"),
        ("99999999999 99999999999\n1 1\n1 1", "line 1: the circuit has more than 33554432 gates"),
        ("1 9\n1 99999999999\n1 1", "line 3: the circuit has more than 16777216 input bits"),
        ("time,t\n1,2", "not a circuit"),
    ] {
        let cause = read(text.as_bytes(), None).err().unwrap().cause;
        assert!(cause.contains(expected), "{text}\n{cause}");
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let others = [
        "C 0 1\nX 0 1 2 3\nY 2 3 4\nU 4 0 5\nO 5",
        "input a: -2 to 9 step 0.5 output b: 0 to 9 = if a > 1 then abs(a) / 3 else min(a * a, 2)",
    ];
    let mut accepted = 0;
    for text in ADDERS.map(|(text, _)| text).into_iter().chain(others).cycle().take(30_000) {
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let place = random.usize(..bytes.len());
            let sign = random.choice(b"0123456789 -\n[]\xff(.").unwrap();
            bytes.splice(
                place..place + random.usize(..2),
                std::iter::repeat_n(*sign, random.usize(..3)),
            );
        }
        if let Ok(source) = read(&bytes[..], ORDER) {
            let [inputs, program] = [source.circuit.input_bits(), source.circuit.program_bits()]
                .map(|count| crate::random_bits(&mut random, count));
            evaluate(&source.circuit, &inputs, &program);
            accepted += 1;
        }
    }
    assert!((1_000..20_000).contains(&accepted), "{accepted}");
}

#[test]
fn streamed_steps_give_nothing_unless_they_are_the_named_ones() {
    let code = Code::new(&read(ADDERS[0].0.as_bytes(), None).unwrap().circuit);
    let inputs = Bits::from_iter([1, 1]);
    let program = Bits::default();
    let run = |steps: &[u8]| {
        let mut run = StreamedRun::new(&code.header, &inputs, &program).unwrap();
        steps.chunks(3).for_each(|piece| run.feed(piece));
        run.finish().map(|bits| bits.to_hex(&[2]))
    };
    assert_eq!(run(&code.steps).unwrap(), ["2"]);
    for place in 0..code.steps.len() {
        assert!(run(&code.steps[..place]).is_err());
        for bit in 0..8 {
            let mut altered = code.steps.clone();
            altered[place] ^= 1 << bit;
            assert!(run(&altered).unwrap_err().cause.contains("not the one"));
        }
    }
}
