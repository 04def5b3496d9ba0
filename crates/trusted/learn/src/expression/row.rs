//! Runs a program on a single row, as its owner does at home.

use super::{Constant, Program, Step};

impl Program {
    /// The value of each step of a program that [`Self::fits`] these columns.
    pub fn of_row(&self, columns: &[f64], time: Option<i64>) -> Vec<f64> {
        let mut values: Vec<f64> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let mut out = [f64::NAN];
            match *step {
                Step::Constant(Constant(number)) => out = [number],
                Step::Column(column) | Step::Label(column) => out = [columns[column]],
                Step::Time => out = [time.map_or(f64::NAN, |time| time as f64)],
                Step::Unary(operator, input) => operator.apply(&[values[input]], &mut out),
                Step::Binary(operator, left, right) => {
                    operator.apply(&[values[left]], &[values[right]], &mut out);
                }
                Step::Choose { condition, then, otherwise } => {
                    out = [values[if values[condition] == 1.0 { then } else { otherwise }]];
                }
                Step::Table(input, ref table) => out = [entry(table, values[input])],
                Step::Calendar(operator, clock, input) => {
                    operator.apply(&self.clocks[clock], &[values[input]], &mut out);
                }
                Step::Device | Step::Previous(_) | Step::Span | Step::IsReading => {}
            }
            values.push(out[0]);
        }
        values
    }
}

/// Of a [`Step::Table`].
pub fn entry(table: &[(u32, Constant)], level: f64) -> f64 {
    let reached =
        table.partition_point(|(place, _)| *place == 0 || f64::from(*place) <= level + 1.0);
    table[..reached].last().map_or(f64::NAN, |(_, value)| value.0)
}
