use priviot_circuit::{Bits, Code, rule::Rule};

use crate::evaluate;

/// In lowest terms, over a positive denominator.
#[derive(Clone, Copy, PartialEq)]
struct Fraction(i128, i128);

fn fraction(above: i128, below: i128) -> Fraction {
    let mut a = above.abs();
    let mut b = below.abs();
    while b != 0 {
        (a, b) = (b, a % b);
    }
    Fraction(above / a * below.signum(), below.abs() / a)
}

fn less(a: Fraction, b: Fraction) -> bool {
    a.0 * b.1 < b.0 * a.1
}

/// Writes a random expression, and interprets it on the way. The same seed gives the same text.
struct Interpreter {
    random: fastrand::Rng,
    numbers: [Fraction; 3],
    flag: bool,
}

const INPUTS: &str = "input a: -12.5 to 30 step 0.25\ninput \"b c\": 3 to 9\ninput d: -40 to -10 step 5 # far below\ninput f: bool\n";

impl Interpreter {
    fn constant(&mut self) -> (String, Fraction) {
        let tenths = self.random.i32(1..200) * if self.random.bool() { 1 } else { -1 };
        (format!("{:.1}", f64::from(tenths) / 10.0), fraction(tenths.into(), 10))
    }

    fn number(&mut self, depth: u32) -> (String, Fraction) {
        if depth == 0 {
            let choice = self.random.usize(..4);
            return if choice == 3 {
                self.constant()
            } else {
                (["a", "\"B C\"", "d"][choice].into(), self.numbers[choice])
            };
        }
        let (x, a) = self.number(depth - 1);
        let other_depth = self.random.u32(..depth);
        let (y, b) = self.number(other_depth);
        match self.random.u8(..9) {
            0 => (format!("({x} + {y})"), fraction(a.0 * b.1 + b.0 * a.1, a.1 * b.1)),
            1 => (format!("({x} - {y})"), fraction(a.0 * b.1 - b.0 * a.1, a.1 * b.1)),
            2 => (format!("{x} * {y}"), fraction(a.0 * b.0, a.1 * b.1)),
            3 => (format!("min({x}, {y})"), if less(a, b) { a } else { b }),
            4 => (format!("max({x}, {y})"), if less(a, b) { b } else { a }),
            5 => (format!("abs({x})"), Fraction(a.0.abs(), a.1)),
            6 => (format!("-{x}"), Fraction(-a.0, a.1)),
            7 => {
                let (y, b) = self.constant();
                (format!("{x} / {y}"), fraction(a.0 * b.1, a.1 * b.0))
            }
            _ => {
                let (condition, holds) = self.truth(depth - 1);
                (format!("(if {condition} then {x} else {y})"), if holds { a } else { b })
            }
        }
    }

    fn truth(&mut self, depth: u32) -> (String, bool) {
        if depth == 0 {
            return ("f".into(), self.flag);
        }
        if self.random.bool() {
            let (x, a) = self.number(depth - 1);
            let (y, b) = self.number(depth - 1);
            let results = [
                ("<", less(a, b)),
                ("<=", !less(b, a)),
                (">", less(b, a)),
                (">=", !less(a, b)),
                ("==", a == b),
                ("!=", a != b),
            ];
            let (sign, holds) = self.random.choice(results).unwrap();
            return (format!("({x} {sign} {y})"), holds);
        }
        let (x, a) = self.truth(depth - 1);
        let (y, b) = self.truth(depth - 1);
        let results =
            [("and", a && b), ("or", a || b), ("and not", a && !b), ("==", a == b), ("!=", a != b)];
        let (sign, holds) = self.random.choice(results).unwrap();
        (format!("({x} {sign} {y})"), holds)
    }
}

#[test]
fn a_compiled_rule_is_the_interpreted_one() {
    let mut inside = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut circuit = None;
        for _ in 0..12 {
            let steps =
                [170, 6, 6, 1].map(|most| random.i128(-most / 4..=most + most / 4).clamp(0, most));
            let numbers = [
                fraction(steps[0] - 50, 4),
                fraction(steps[1] + 3, 1),
                fraction(5 * steps[2] - 40, 1),
            ];
            let mut interpreter = Interpreter {
                random: fastrand::Rng::with_seed(seed),
                numbers,
                flag: steps[3] == 1,
            };
            let (number, value) = interpreter.number(3);
            let (truth, holds) = interpreter.truth(3);
            let text = format!(
                "{INPUTS}let n = {number}\noutput x: -60 to 90 step 0.3 = n\noutput y: bool = {truth}"
            );
            let circuit =
                circuit.get_or_insert_with(|| Rule::parse(&text).unwrap().compile().unwrap());

            let inputs = steps
                .into_iter()
                .zip([8, 3, 3, 1])
                .flat_map(|(value, bits)| (0..bits).map(move |place| (value >> place) as u8));
            let nearest = (20 * value.0 + 3 * value.1).div_euclid(6 * value.1);
            let expected =
                [format!("{:03x}", nearest.clamp(-200, 300) + 200), u8::from(holds).to_string()];
            assert_eq!(
                evaluate(circuit, &inputs.collect(), &Bits::default()).to_hex(&[9, 1]),
                expected,
                "{text}\n{steps:?}"
            );
            inside += u32::from((-200..300).contains(&nearest));
        }
    }
    assert!(inside > 2_000);
}

#[test]
fn spacing_comments_and_names_do_not_change_the_hash() {
    let hash = |text: &str| Code::new(&Rule::parse(text).unwrap().compile().unwrap()).header.hash();
    let plain = hash("input t: 0 to 50 step 0.5 output hot: bool = t * 2 > 61");
    assert_eq!(
        plain,
        hash(
            "# hot?\r\ninput T: 0.0 to 50 step 0.50\r\nlet twice = t*2\r\noutput h: bool=(twice>61.0)\r\n"
        )
    );
    assert_ne!(plain, hash("input t: 0 to 50 step 0.5 output hot: bool = t * 2 > 62"));
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (body, expected) in [
        ("output y: bool = a +", "line 5, column 21: expected a value"),
        ("output y: bool = a and f", "column 20: `and` does not take a number and a bool"),
        ("output y: bool = 1 < a < 3", "`<` does not take a bool"),
        ("output y: bool = a", "declared as one type"),
        ("output y: bool = e", "column 18: \"e\" is not defined"),
        ("output y: 0 to 1 = 1 / a", "a divisor is a constant"),
        ("output y: 0 to 1 step 0.3 = a", "no range"),
        ("output y: bool = a > 1,5", "column 23: expected `input`"),
        ("output A: bool = f", "defined twice"),
        ("output y: bool", "only a rule's interface"),
        (&format!("output y: bool = {}a > 0", "a * ".repeat(30)), "more than 120 bits"),
        (&format!("output y: bool = {}", "(".repeat(9_999)), "200 deep"),
        (&format!("output y: bool = {}f", "f or ".repeat(9_999)), "200 deep"),
    ] {
        let cause = Rule::parse(&format!("{INPUTS}{body}"))
            .and_then(|rule| rule.compile())
            .unwrap_err()
            .cause;
        assert!(cause.contains(expected), "{body}\n{cause}");
    }
}
