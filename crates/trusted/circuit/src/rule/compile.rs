//! Checks a rule's types while it builds its circuit.

use std::collections::BTreeMap;

use priviot_error::{Code, Error, Result, name_key};

use super::{
    Expression, Form, Place, Port, Rule, Scale,
    integer::{Integer, overflow},
};
use crate::{
    Circuit, Table,
    builder::{Bit, Builder},
};

/// Bounds the time and memory that a rule takes, in the enclave too.
const RULE_GATES_MAX: usize = 1 << 20;

#[derive(Clone)]
enum Value {
    Bool(Bit),
    Number(Fraction),
}

#[derive(Clone)]
struct Fraction {
    above: Integer,
    /// Positive.
    below: i128,
}

struct Compiler {
    builder: Builder,
    names: BTreeMap<String, Value>,
    /// Folding makes no gates, but takes time all the same.
    work: usize,
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn product(a: i128, b: i128) -> Result<i128> {
    a.checked_mul(b).filter(|product| product.unsigned_abs() < 1 << 120).ok_or_else(overflow)
}

fn at(place: Place) -> impl Fn(Error) -> Error {
    move |error| Error { code: error.code, ..place.error(error.cause, &error.hint) }
}

pub(super) fn compile(rule: &Rule) -> Result<Circuit> {
    let inputs = &rule.interface.inputs;
    let outputs = &rule.interface.outputs;
    let (builder, wires) = Builder::new(inputs.iter().map(Port::bits).collect())?;
    let mut compiler = Compiler { builder, names: BTreeMap::new(), work: 0 };
    let mut wires = wires.into_iter();
    let mut results = Vec::new();
    for statement in &rule.statements {
        let name = &statement.name;
        let place = statement.place;
        let value = match (&statement.value, statement.port) {
            (Some(expression), _) => compiler.value(expression)?,
            (None, Some(port)) if statement.is_input => compiler
                .input(&inputs[port], wires.by_ref().take(inputs[port].bits()).collect())
                .map_err(at(place))?,
            _ => {
                return Err(place.error(
                    format!("{name:?} has no value, so this is only a rule's interface"),
                    "end it with `=` and an expression",
                ));
            }
        };
        if let Some(port) = statement.port.filter(|_| !statement.is_input) {
            results.push(compiler.output(&outputs[port], &value).map_err(at(place))?);
        }
        if compiler.names.insert(name_key(name), value).is_some() {
            return Err(place.error(format!("{name:?} is defined twice"), "rename one"));
        }
    }
    compiler.builder.finish(&results)
}

impl Compiler {
    fn input(&mut self, port: &Port, bits: Vec<Bit>) -> Result<Value> {
        let Some(Scale { low, high, step }) = port.scale else { return Ok(Value::Bool(bits[0])) };
        let steps = Integer::unsigned(bits, i128::from(high - low))
            .add(&mut self.builder, &Integer::constant(low.into()))?;
        self.scaled(&steps, 1, step.digits.into(), step.denominator()).map(Value::Number)
    }

    /// The nearest step, and the higher of two; then the nearest end, if that is outside the range.
    fn output(&mut self, port: &Port, value: &Value) -> Result<Vec<Bit>> {
        match (port.scale, value) {
            (None, Value::Bool(bit)) => Ok(vec![*bit]),
            (Some(Scale { low, high, step }), Value::Number(number)) => {
                let Fraction { above: steps, below: unit } = self.scaled(
                    &number.above,
                    number.below,
                    step.denominator(),
                    step.digits.into(),
                )?;
                let builder = &mut self.builder;
                let steps = steps
                    .add(builder, &Integer::constant(unit / 2 - product(low.into(), unit)?))?;
                let steps = steps
                    .max(builder, &Integer::constant(0))?
                    .min(builder, &Integer::constant(product((high - low).into(), unit)?))?;
                Ok(steps.divide(builder, unit)?.widened(port.bits()))
            }
            _ => Err(Code::BadInput.error(
                format!("{:?} is declared as one type, and computed as the other", port.name),
                "a comparison gives a bool, and `if` a number from one",
            )),
        }
    }

    /// A fraction times a constant one, in lowest terms as far as the constant goes.
    fn scaled(
        &mut self,
        above: &Integer,
        below: i128,
        times: i128,
        over: i128,
    ) -> Result<Fraction> {
        let times = times * over.signum();
        let below = product(below, over.abs())?;
        let common = gcd(times, below);
        let above = above.multiply(&mut self.builder, &Integer::constant(times / common))?;
        Ok(Fraction { above, below: below / common })
    }

    /// Both over one denominator.
    fn aligned(&mut self, a: &Fraction, b: &Fraction) -> Result<[Fraction; 2]> {
        let below = product(a.below / gcd(a.below, b.below), b.below)?;
        let mut raised = |own: &Fraction| {
            let above =
                own.above.multiply(&mut self.builder, &Integer::constant(below / own.below));
            above.map(|above| Fraction { above, below })
        };
        Ok([raised(a)?, raised(b)?])
    }

    fn value(&mut self, Expression { place, form }: &Expression) -> Result<Value> {
        match form {
            Form::Bool(truth) => Ok(Value::Bool(Bit::Constant(*truth))),
            Form::Number(number) => self
                .scaled(&Integer::constant(1), 1, number.digits.into(), number.denominator())
                .map(Value::Number),
            Form::Name(name) => self.names.get(&name_key(name)).cloned().ok_or_else(|| {
                place.error(
                    format!("{name:?} is not defined"),
                    "declare it above, with `input` or `let`",
                )
            }),
            Form::Apply(operator, operands) => {
                let operands: Vec<_> =
                    operands.iter().map(|operand| self.value(operand)).collect::<Result<_>>()?;
                self.work += 1;
                if self.builder.gates().max(self.work * 64) > RULE_GATES_MAX {
                    return Err(at(*place)(crate::too_large(
                        "gates, or a 64th as many operators",
                        RULE_GATES_MAX,
                    )));
                }
                self.apply(operator, &operands).map_err(at(*place))
            }
        }
    }

    fn apply(&mut self, operator: &str, operands: &[Value]) -> Result<Value> {
        use Value::{Bool, Number};
        let builder = &mut self.builder;
        match (operator, operands) {
            ("not", [Bool(a)]) => Ok(Bool(!*a)),
            ("and", [Bool(a), Bool(b)]) => builder.gate(Table::AND, *a, *b).map(Bool),
            ("or", [Bool(a), Bool(b)]) => builder.gate(Table::OR, *a, *b).map(Bool),
            ("==" | "!=", [Bool(a), Bool(b)]) => {
                builder.gate(Table::of(|a, b| (a == b) == (operator == "==")), *a, *b).map(Bool)
            }
            ("if", [Bool(condition), Bool(yes), Bool(no)]) => {
                builder.select(*condition, *yes, *no).map(Bool)
            }
            ("if", [Bool(condition), Number(yes), Number(no)]) => {
                let [yes, no] = self.aligned(yes, no)?;
                let above = Integer::select(&mut self.builder, *condition, &yes.above, &no.above)?;
                Ok(Number(Fraction { above, ..yes }))
            }
            ("-", [Number(a)]) => Ok(Number(Fraction {
                above: Integer::constant(0).subtract(builder, &a.above)?,
                ..*a
            })),
            ("abs", [Number(a)]) => {
                let negated = Integer::constant(0).subtract(builder, &a.above)?;
                let above = a.above.max(builder, &negated)?.max(builder, &Integer::constant(0))?;
                Ok(Number(Fraction { above, ..*a }))
            }
            ("*", [Number(a), Number(b)]) => {
                let above = a.above.multiply(builder, &b.above)?;
                Ok(Number(Fraction { above, below: product(a.below, b.below)? }))
            }
            ("/", [Number(a), Number(b)]) if b.above.low == b.above.high && b.above.low != 0 => {
                self.scaled(&a.above, a.below, b.below, b.above.low).map(Number)
            }
            ("/", [Number(..), Number(..)]) => Err(Code::BadInput.error(
                "a divisor is a constant, and not zero",
                "multiply the other side of the comparison instead",
            )),
            (
                "+" | "-" | "min" | "max" | "<" | "<=" | ">" | ">=" | "==" | "!=",
                [Number(a), Number(b)],
            ) => self.of_two_numbers(operator, a, b),
            _ => {
                let kinds =
                    Vec::from_iter(operands.iter().map(|operand| {
                        if matches!(operand, Bool(_)) { "a bool" } else { "a number" }
                    }));
                Err(Code::BadInput.error(
                    format!("`{operator}` does not take {}", kinds.join(" and ")),
                    "a comparison gives a bool, and `if` a number from one",
                ))
            }
        }
    }

    fn of_two_numbers(&mut self, operator: &str, a: &Fraction, b: &Fraction) -> Result<Value> {
        let [Fraction { above: a, below }, Fraction { above: b, .. }] = self.aligned(a, b)?;
        let builder = &mut self.builder;
        let number = |above| Value::Number(Fraction { above, below });
        let negated_if = |negate: &str| {
            let negates = operator == negate;
            move |bit: Bit| Value::Bool(if negates { !bit } else { bit })
        };
        match operator {
            "+" => a.add(builder, &b).map(number),
            "-" => a.subtract(builder, &b).map(number),
            "min" => a.min(builder, &b).map(number),
            "max" => a.max(builder, &b).map(number),
            "<" | ">=" => a.is_less(builder, &b).map(negated_if(">=")),
            ">" | "<=" => b.is_less(builder, &a).map(negated_if("<=")),
            _ => a.equals(builder, &b).map(negated_if("!=")),
        }
    }
}
