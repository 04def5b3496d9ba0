//! Expressions as steps of the engine's program. The engine knows only numbers, so a text is the
//! index of a level, and whatever follows from levels is worked out here, for each of them.

use std::collections::BTreeSet;

use priviot_error::setting::NO_OBLIVIOUS;
use priviot_learn::{
    Column, ColumnKind,
    expression::{Binary, Comparison, Constant, Operand, Program, STEPS_MAX, Step, Unary},
};
use priviot_readings::{Query, Selected};

use super::Planner;
use crate::{
    Fault, Problem, Type, Value,
    tables::{Origin, Table, TableColumn},
    tree::{Expr, Id, Kind},
};

/// Beyond this an `f64` does not tell whole numbers apart.
pub const EXACT_MAX: f64 = (1_u64 << 53) as f64;

/// Of the levels of several columns, for which a function of them all is worked out.
const COMBINATIONS_MAX: usize = 100_000;

pub enum Refusal {
    /// The query is sound, but this part of it can run only at home.
    NotForEngine(Fault),
    Fault(Fault),
}

pub type Lowered<T> = Result<T, Refusal>;

pub struct Lowering<'l, 'a> {
    pub planner: &'l mut Planner<'a>,
    pub relation: Id,
    pub table: &'l Table,
    pub query: &'l Query<'l>,
    pub program: Program,
    pub selected: Selected,
    /// For each step so far, whether it depends on a reading.
    are_secret: Vec<bool>,
}

/// A value that is one of a few, as its index among them.
pub struct Coded {
    pub index: Operand,
    /// In their order, and none is null.
    pub levels: Vec<Value>,
}

impl<T: Into<Fault>> From<T> for Refusal {
    fn from(fault: T) -> Self {
        Self::Fault(fault.into())
    }
}

pub fn not_for_engine(cause: impl Into<String>, value: &Expr) -> Refusal {
    Refusal::NotForEngine(Problem::Unsupported.fault(cause.into(), "").at(value.place))
}

pub fn not_oblivious(what: &str, remedy: &str, value: &Expr) -> Refusal {
    let cause = format!("{what} would show readings to a host that watches the enclave");
    Refusal::Fault(
        Problem::Unsupported
            .fault(cause, format!("{remedy}, or accept that with {NO_OBLIVIOUS}"))
            .at(value.place),
    )
}

/// None if the value reads anything but columns of this relation.
pub fn columns_of(value: &Expr, relation: Id) -> Option<BTreeSet<usize>> {
    match *value.kind() {
        _ if value.is_constant() => Some(BTreeSet::new()),
        Kind::Column(own, index) => (own == relation).then(|| [index].into()),
        Kind::Outer(..) | Kind::Previous | Kind::Span | Kind::IsReading => None,
        _ => value.arguments().iter().try_fold(BTreeSet::new(), |mut all, argument| {
            all.extend(columns_of(argument, relation)?);
            Some(all)
        }),
    }
}

impl<'l, 'a> Lowering<'l, 'a> {
    pub fn new(
        planner: &'l mut Planner<'a>,
        relation: Id,
        table: &'l Table,
        query: &'l Query<'l>,
    ) -> Self {
        Self {
            planner,
            relation,
            table,
            query,
            program: Program::default(),
            selected: Selected::default(),
            are_secret: Vec::new(),
        }
    }

    /// Whether an oblivious job must not branch on it.
    pub fn must_hide(&mut self, operand: Operand) -> bool {
        for step in &self.program.steps[self.are_secret.len()..] {
            let is_secret = matches!(step, Step::Column(_))
                || step.inputs().any(|input| self.are_secret[input]);
            self.are_secret.push(is_secret);
        }
        self.are_secret[operand] && self.planner.options.is_oblivious()
    }

    pub fn number(&mut self, value: &Expr) -> Lowered<Operand> {
        if self.program.steps.len() > STEPS_MAX - 100 {
            let cause =
                format!("the scan of {} takes more than {STEPS_MAX} steps", self.table.stream);
            return Err(Problem::Limit
                .fault(cause, "simplify the query, or split it into several")
                .into());
        }
        let lowered = if value.is_constant() {
            let constant = self.planner.constant(value)?;
            as_number(&constant, value).map(|number| self.program.constant(number))
        } else if let Some((index, values)) = self.by_level(value)? {
            let numbers = values.iter().map(|own| as_number(own, value));
            Ok(self.table_step(index, numbers.collect::<Lowered<_>>()?))
        } else {
            self.step(value)
        };
        lowered.map_err(|refusal| match refusal {
            Refusal::NotForEngine(fault) => Refusal::NotForEngine(fault.at(value.place)),
            Refusal::Fault(fault) => Refusal::Fault(fault.at(value.place)),
        })
    }

    fn step(&mut self, value: &Expr) -> Lowered<Operand> {
        let step = match (value.kind(), value.arguments()) {
            (&Kind::Column(relation, index), _) if relation == self.relation => {
                return Ok(self.column(index));
            }
            (Kind::Unary(Unary::IsMissing), [inner]) => return self.is_missing(inner),
            (&Kind::Unary(operator), [inner]) => Step::Unary(operator, self.number(inner)?),
            (&Kind::Binary(Binary::Compare(comparison)), [left, right]) => {
                return self.compare(left, comparison, right);
            }
            (&Kind::Binary(operator), [left, right]) => {
                Step::Binary(operator, self.number(left)?, self.number(right)?)
            }
            (Kind::Quotient, [left, right]) => {
                return self.number(&left.over(right).apply(Unary::Truncate));
            }
            (Kind::Whole | Kind::Below(_), [inner]) => return self.number(inner),
            (&Kind::Calendar(operator, zone), [time]) => {
                let time = self.number(time)?;
                if self.must_hide(time) {
                    return Err(not_oblivious(
                        "the calendar of a time among the readings",
                        "use the row's own time",
                        value,
                    ));
                }
                return Ok(self.program.calendar(operator, &self.planner.zones[zone].clock, time));
            }
            (Kind::Choose, arguments) => {
                let results =
                    results_of(arguments).map(|own| self.number(own)).collect::<Lowered<_>>()?;
                return self.choose(arguments, results);
            }
            (Kind::In, [wanted, items @ ..]) => {
                let each = Vec::from_iter(
                    items.iter().map(|item| wanted.compare(Comparison::Equal, item)),
                );
                return self.number(&Expr::joined(Binary::Or, &each));
            }
            (Kind::Previous, [inner]) => Step::Previous(self.number(inner)?),
            (Kind::Span, _) => Step::Span,
            (Kind::IsReading, _) => Step::IsReading,
            (Kind::Column(..) | Kind::Outer(..) | Kind::Subquery(_), _) => {
                return Err(not_for_engine(
                    "the engine takes no subquery that depends on the row",
                    value,
                ));
            }
            _ => return self.number(&choice_first(value).ok_or_else(|| on_texts(value))?),
        };
        Ok(self.program.push(step))
    }

    /// None if the chosen devices have no such column.
    fn stored(&self, index: usize) -> Option<&'l Column> {
        let column = &self.table.columns[index];
        self.query
            .column(&column.name)
            .ok()
            .filter(|_| !matches!(column.origin, Origin::Time | Origin::Device))
    }

    fn read(&mut self, column: &Column, equals: Option<&str>) -> Operand {
        self.program.push(self.selected.read(self.query, column, equals.map(String::from)))
    }

    fn column(&mut self, index: usize) -> Operand {
        match (self.table.columns[index].origin, self.stored(index)) {
            (Origin::Time, _) => self.program.push(Step::Time),
            (Origin::Device, _) => self.program.push(Step::Device),
            (_, Some(column)) if column.kind == ColumnKind::Time => {
                let seconds = self.read(column, None);
                let million = self.program.constant(1e6);
                let microseconds =
                    self.program.push(Step::Binary(Binary::Multiply, seconds, million));
                self.program.push(Step::Unary(Unary::RoundToEven, microseconds))
            }
            (_, Some(column)) => self.read(column, None),
            (_, None) => self.program.constant(f64::NAN),
        }
    }

    /// If it follows from the levels of some columns: an index, and the value for a missing one and
    /// then for each.
    fn by_level(&mut self, value: &Expr) -> Lowered<Option<(Operand, Vec<Value>)>> {
        let read = columns_of(value, self.relation).unwrap_or_default();
        let columns = read.into_iter().map(|index| Some((index, self.levels(index)?)));
        let columns = columns.collect::<Option<Vec<_>>>().unwrap_or_default();
        let combinations =
            columns.iter().map(|(_, levels)| levels.len() + 1).fold(1, usize::saturating_mul);
        let has_no_step = matches!(value.kind(), Kind::Sqlite(_) | Kind::Subquery(_));
        match &columns[..] {
            [(only, _)] => Ok(Some((
                self.column(*only),
                self.planner.for_levels(value, self.relation, &columns)?,
            ))),
            [_, ..] if has_no_step && combinations <= COMBINATIONS_MAX => {
                let values = self.planner.for_levels(value, self.relation, &columns)?;
                Ok(Some((self.combination(&columns), [vec![Value::Null], values].concat())))
            }
            _ => Ok(None),
        }
    }

    /// None for a number, and for a free text.
    fn levels(&self, index: usize) -> Option<Vec<&'l str>> {
        match (&self.table.columns[index], self.stored(index)) {
            (TableColumn { origin: Origin::Device, .. }, _) => Some(self.query.devices.clone()),
            (_, Some(Column { kind: ColumnKind::Category(levels), .. })) => {
                Some(levels.iter().map(String::as_str).collect())
            }
            (TableColumn { ty: Type::Text, .. }, None) => Some(Vec::new()),
            _ => None,
        }
    }

    /// The number of a row's combination, as [`Planner::for_levels`] counts them.
    fn combination(&mut self, columns: &[(usize, Vec<&str>)]) -> Operand {
        let [mut number, one, none] = [0.0, 1.0, -1.0].map(|own| self.program.constant(own));
        for (index, levels) in columns.iter().rev() {
            let level = self.column(*index);
            let radix = self.program.constant(levels.len() as f64 + 1.0);
            let mut step =
                |operator, left, right| self.program.push(Step::Binary(operator, left, right));
            let level = step(Binary::Coalesce, level, none);
            let digit = step(Binary::Add, level, one);
            let higher = step(Binary::Multiply, number, radix);
            number = step(Binary::Add, higher, digit);
        }
        number
    }

    /// `numbers` are for a missing index, and then for each.
    fn table_step(&mut self, index: Operand, numbers: Vec<f64>) -> Operand {
        if numbers[0].is_nan()
            && numbers[1..].iter().zip(0..).all(|(own, index)| *own == f64::from(index))
        {
            return index;
        }
        let mut entries = Vec::from_iter((0..).zip(numbers.into_iter().map(Constant)));
        entries.dedup_by(|later, earlier| later.1 == earlier.1);
        self.program.push(Step::Table(index, entries))
    }

    /// `results` are those of a [`Kind::Choose`] with these arguments.
    fn choose(&mut self, arguments: &[Expr], mut results: Vec<Operand>) -> Lowered<Operand> {
        let mut otherwise = results.pop().expect("a choice has a last value");
        for ([condition, _], then) in arguments.as_chunks().0.iter().zip(results).rev() {
            let condition = self.number(condition)?;
            otherwise = self.program.push(Step::Choose { condition, then, otherwise });
        }
        Ok(otherwise)
    }

    /// Also of a free text.
    fn is_missing(&mut self, value: &Expr) -> Lowered<Operand> {
        let operand = match (value.kind(), value.ty) {
            (Kind::Choose, Type::Text) => {
                let results = results_of(value.arguments())
                    .map(|own| self.number(&own.apply(Unary::IsMissing)));
                let results = results.collect::<Lowered<_>>()?;
                return self.choose(value.arguments(), results);
            }
            (Kind::Column(..), _) => self.step(value)?,
            (_, Type::Text) => self.text(value)?.index,
            _ => self.number(value)?,
        };
        Ok(self.program.push(Step::Unary(Unary::IsMissing, operand)))
    }

    fn compare(&mut self, left: &Expr, comparison: Comparison, right: &Expr) -> Lowered<Operand> {
        if left.is_constant() && !right.is_constant() {
            return self.compare(right, comparison.mirrored(), left);
        }
        let fixed = right.is_constant().then(|| self.planner.constant(right)).transpose()?;
        let column = match *left.kind() {
            Kind::Column(relation, index) if relation == self.relation => self.stored(index),
            _ => None,
        };
        let (left, number) = match (fixed, column, comparison) {
            (Some(Value::Null), ..) => return Ok(self.program.constant(f64::NAN)),
            (Some(Value::Text(text)), Some(column), Comparison::Equal | Comparison::Unequal) => {
                (self.read(column, Some(&text)), 1.0)
            }
            // As stored, 21.3 is not quite that.
            (Some(Value::Float(number)), ..) if self.is_single(left) => {
                (self.number(left)?, f64::from(number as f32))
            }
            _ => {
                let sides = match left.ty {
                    Type::Text => {
                        let sides = vec![self.text(left)?, self.text(right)?];
                        self.on_common_levels(sides).0
                    }
                    _ => vec![self.number(left)?, self.number(right)?],
                };
                return Ok(self.program.push(Step::Binary(
                    Binary::Compare(comparison),
                    sides[0],
                    sides[1],
                )));
            }
        };
        Ok(self.program.compare(left, comparison, number))
    }

    /// Whether each of its values is an `f32` as it was stored.
    pub fn is_single(&self, value: &Expr) -> bool {
        match *value.kind() {
            Kind::Column(relation, index) => {
                relation == self.relation
                    && self.table.columns[index].origin == Origin::Field { is_single: true }
            }
            Kind::Choose => results_of(value.arguments())
                .all(|own| self.is_single(own) || own.literal_value() == Some(&Value::Null)),
            _ => false,
        }
    }

    pub fn text(&mut self, value: &Expr) -> Lowered<Coded> {
        self.coded(value)?.ok_or_else(|| on_texts(value))
    }

    /// None unless it is sure to be one of a few values.
    pub fn coded(&mut self, value: &Expr) -> Lowered<Option<Coded>> {
        if value.is_constant() {
            let levels = Vec::from_iter(
                Some(self.planner.constant(value)?).filter(|own| *own != Value::Null),
            );
            let index = self.program.constant(if levels.is_empty() { f64::NAN } else { 0.0 });
            return Ok(Some(Coded { index, levels }));
        }
        if let Some((index, values)) = self.by_level(value)? {
            let levels = in_order(values.clone());
            return Ok(Some(Coded { index: self.recoded(index, &values, &levels), levels }));
        }
        let parts = match *value.kind() {
            _ if value.ty == Type::Bool => return self.counted(value, 2).map(Some),
            Kind::Below(count) => return self.counted(value, count).map(Some),
            Kind::Choose => Vec::from_iter(results_of(value.arguments())),
            Kind::Binary(Binary::Coalesce | Binary::Least | Binary::Greatest) => {
                value.arguments().iter().collect()
            }
            _ => return choice_first(value).map_or(Ok(None), |choice| self.coded(&choice)),
        };
        let parts =
            parts.into_iter().map(|part| self.coded(part)).collect::<Lowered<Option<_>>>()?;
        let Some((indices, levels)) = parts.map(|parts| self.on_common_levels(parts)) else {
            return Ok(None);
        };
        let index = match *value.kind() {
            Kind::Binary(operator) => {
                self.program.push(Step::Binary(operator, indices[0], indices[1]))
            }
            _ => self.choose(value.arguments(), indices)?,
        };
        Ok(Some(Coded { index, levels }))
    }

    fn counted(&mut self, value: &Expr, count: u32) -> Lowered<Coded> {
        Ok(Coded {
            index: self.number(value)?,
            levels: (0..count.into()).map(Value::Integer).collect(),
        })
    }

    fn on_common_levels(&mut self, parts: Vec<Coded>) -> (Vec<Operand>, Vec<Value>) {
        let levels = in_order(parts.iter().flat_map(|part| part.levels.clone()).collect());
        let recode = |Coded { index, levels: own }| {
            self.recoded(index, &[vec![Value::Null], own].concat(), &levels)
        };
        (parts.into_iter().map(recode).collect(), levels)
    }

    /// `values` are for a missing index, and then for each. The result is an index into `levels`.
    fn recoded(&mut self, index: Operand, values: &[Value], levels: &[Value]) -> Operand {
        let place = |value: &Value| {
            let found = levels.binary_search_by(|level| level.order(value)).ok();
            found.filter(|_| *value != Value::Null).map_or(f64::NAN, |place| place as f64)
        };
        self.table_step(index, values.iter().map(place).collect())
    }
}

/// A function of texts that has a `CASE` among them, as a `CASE` of that function, which can then be
/// worked out for each level. None if there is no such, or if that would grow too large.
fn choice_first(value: &Expr) -> Option<Expr> {
    /// Each choice may double the work.
    const CHOICES_MAX: usize = 8;
    fn results(value: &Expr) -> usize {
        let own = usize::from(*value.kind() == Kind::Choose) * (value.arguments().len() / 2);
        own + value.arguments().iter().map(results).sum::<usize>()
    }
    if !matches!(value.kind(), Kind::Sqlite(_)) || results(value) > CHOICES_MAX {
        return None;
    }
    let as_choice = |own: &Expr| match own.kind() {
        Kind::Choose => Some(own.clone()),
        _ => choice_first(own),
    };
    let (place, choice) = value
        .arguments()
        .iter()
        .enumerate()
        .find_map(|(place, own)| Some((place, as_choice(own)?)))?;
    let last = choice.arguments().len() - 1;
    let applied = choice.arguments().iter().enumerate().map(|(index, part)| {
        if index % 2 == 0 && index < last {
            return part.clone();
        }
        let mut arguments = value.arguments().to_vec();
        arguments[place] = part.clone();
        value.with_arguments(arguments)
    });
    Some(Expr::new(Kind::Choose, value.ty, Vec::from_iter(applied)))
}

fn on_texts(value: &Expr) -> Refusal {
    not_for_engine(
        "the engine only tests a free text for equality, and makes no text of a number or a time",
        value,
    )
}

fn as_number(constant: &Value, value: &Expr) -> Lowered<f64> {
    let number = constant.number().unwrap_or(f64::NAN);
    match constant {
        Value::Text(_) => Err(on_texts(value)),
        Value::Integer(_) if value.ty.is_whole_number() && number.abs() >= EXACT_MAX => {
            Err(not_for_engine("the engine is exact only for whole numbers below 2^53", value))
        }
        _ => Ok(number),
    }
}

/// Of a [`Kind::Choose`].
fn results_of(arguments: &[Expr]) -> impl Iterator<Item = &Expr> {
    arguments.iter().skip(1).step_by(2).chain(arguments.last())
}

fn in_order(mut values: Vec<Value>) -> Vec<Value> {
    values.retain(|value| *value != Value::Null);
    values.sort_by(Value::order);
    values.dedup_by(|a, b| a.order(b).is_eq());
    values
}
