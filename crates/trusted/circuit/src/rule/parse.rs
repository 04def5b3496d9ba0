use priviot_error::{Error, Result};

use super::{
    Decimal, Expression, Form, Interface, Place, Port, Rule, Scale, Statement, tokens::Token,
};

/// Of parentheses and of operators in a row alike, since both nest.
const DEPTH_MAX: usize = 200;
const PORTS_MAX: usize = 2_000;
/// From the loosest to the tightest. `not` binds between the second and the third.
const LEVELS: [&[&str]; 5] =
    [&["or"], &["and"], &["<", "<=", ">", ">=", "==", "!="], &["+", "-"], &["*", "/"]];
const COMPARISONS: usize = 2;

struct Parser<'a> {
    /// Never empty.
    rest: &'a [(Token, Place)],
}

pub(super) fn rule(tokens: &[(Token, Place)]) -> Result<Rule> {
    let mut parser = Parser { rest: tokens };
    let mut interface = Interface::default();
    let mut statements = Vec::new();
    while parser.rest[0].0 != Token::End {
        let kind = parser
            .take(&["input", "output", "let"])
            .ok_or_else(|| parser.expected("`input`, `let` or `output`"))?;
        let (Token::Name(name), place) = parser.rest[0].clone() else {
            return Err(parser.expected("a name"));
        };
        parser.rest = &parser.rest[1..];
        let mut port = None;
        if kind != "let" {
            let ports =
                if kind == "input" { &mut interface.inputs } else { &mut interface.outputs };
            if ports.len() == PORTS_MAX {
                return Err(
                    place.error(format!("a rule has at most {PORTS_MAX} {kind}s"), "split it")
                );
            }
            port = Some(ports.len());
            ports.push(Port {
                name: name.clone(),
                scale: parser.expect(":").and_then(|()| parser.scale())?,
            });
        }
        let has_value = kind == "let" || kind == "output" && parser.rest[0].0 == Token::Fixed("=");
        let value = has_value
            .then(|| parser.expect("=").and_then(|()| parser.expression(0)))
            .transpose()?;
        statements.push(Statement {
            name,
            place,
            port,
            is_input: kind == "input",
            value: value.map(|(value, _)| value),
        });
    }
    if interface.inputs.is_empty() || interface.outputs.is_empty() {
        return Err(parser.expected("at least one `input` and one `output`"));
    }
    Ok(Rule { interface, statements })
}

/// With its height.
type Parsed = Result<(Expression, usize)>;

fn too_deep(place: Place) -> Error {
    place.error(
        format!("the expression is more than {DEPTH_MAX} deep"),
        "name a part of it with `let`",
    )
}

fn apply(place: Place, operator: &'static str, operands: Vec<(Expression, usize)>) -> Parsed {
    let (operands, heights): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
    let height = 1 + heights.into_iter().max().unwrap_or(0);
    if height > DEPTH_MAX {
        Err(too_deep(place))
    } else {
        Ok((Expression { place, form: Form::Apply(operator, operands) }, height))
    }
}

impl Parser<'_> {
    fn place(&self) -> Place {
        self.rest[0].1
    }

    fn expected(&self, what: &str) -> Error {
        self.place().error(
            format!("expected {what}"),
            "a rule looks like: input t: -20 to 60 step 0.1  output hot: bool = t > 30",
        )
    }

    fn take(&mut self, choices: &[&str]) -> Option<&'static str> {
        let Token::Fixed(found) = self.rest[0].0 else { return None };
        choices.contains(&found).then(|| self.rest = &self.rest[1..]).map(|()| found)
    }

    fn expect(&mut self, sign: &str) -> Result<()> {
        self.take(&[sign]).map(drop).ok_or_else(|| self.expected(&format!("`{sign}`")))
    }

    fn number(&mut self) -> Result<Decimal> {
        let sign = if self.take(&["-"]).is_some() { -1 } else { 1 };
        let Token::Number(mut number) = self.rest[0].0 else {
            return Err(self.expected("`bool`, or a range such as 0 to 100 step 0.5"));
        };
        self.rest = &self.rest[1..];
        number.digits *= sign;
        Ok(number)
    }

    fn scale(&mut self) -> Result<Option<Scale>> {
        let place = self.place();
        if self.take(&["bool"]).is_some() {
            return Ok(None);
        }
        let low = self.number()?;
        let high = self.expect("to").and_then(|()| self.number())?;
        let step = if self.take(&["step"]).is_some() { self.number()? } else { Decimal::ONE };
        let scale = low.in_steps_of(step).zip(high.in_steps_of(step)).map(|(low, high)| Scale {
            low,
            high,
            step,
        });
        let unsound = || {
            place.error(
                "this is no range",
                "it goes upwards, and both ends are multiples of the step, up to 2^50 times it",
            )
        };
        scale.filter(|scale| scale.is_sound()).map(Some).ok_or_else(unsound)
    }

    fn expression(&mut self, depth: usize) -> Parsed {
        self.level(0, depth)
    }

    fn level(&mut self, level: usize, depth: usize) -> Parsed {
        let place = self.place();
        if depth > DEPTH_MAX {
            return Err(too_deep(place));
        }
        if level == COMPARISONS && self.take(&["not"]).is_some() {
            return apply(place, "not", vec![self.level(level, depth + 1)?]);
        }
        let Some(operators) = LEVELS.get(level) else { return self.operand(depth) };
        let mut left = self.level(level + 1, depth)?;
        while let (place, Some(operator)) = (self.place(), self.take(operators)) {
            left = apply(place, operator, vec![left, self.level(level + 1, depth)?])?;
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Parsed {
        let (token, place) = self.rest[0].clone();
        let form = match token {
            Token::Number(number) => Form::Number(number),
            Token::Name(name) => Form::Name(name),
            Token::Fixed(truth @ ("true" | "false")) => Form::Bool(truth == "true"),
            _ => return self.compound(depth + 1),
        };
        self.rest = &self.rest[1..];
        Ok((Expression { place, form }, 0))
    }

    fn compound(&mut self, depth: usize) -> Parsed {
        let place = self.place();
        let word = self
            .take(&["-", "(", "if", "min", "max", "abs"])
            .ok_or_else(|| self.expected("a value"))?;
        let mut before =
            |sign| self.expression(depth).and_then(|inner| self.expect(sign).map(|()| inner));
        let operands = match word {
            "(" => return before(")"),
            "-" => vec![self.level(LEVELS.len(), depth)?],
            "if" => vec![before("then")?, before("else")?, self.expression(depth)?],
            _ => {
                self.expect("(")?;
                let ends = if word == "abs" { &[")"][..] } else { &[",", ")"] };
                ends.iter()
                    .map(|end| {
                        self.expression(depth).and_then(|inner| self.expect(end).map(|()| inner))
                    })
                    .collect::<Result<_>>()?
            }
        };
        apply(place, word, operands)
    }
}
