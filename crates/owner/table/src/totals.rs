//! Whether a last row that starts with "Total" sums up the others, or is one of them.

use priviot_error::{
    Code, Result,
    setting::{DROP_TOTALS, KEEP_TOTALS},
};

use crate::{
    Decimal,
    convert::{Converter, digits},
    input::Input,
    plan::{Plan, Reader},
    record::Record,
    tally::Tally,
};

/// Fails unless the row is a sum, or could not be read as data anyway.
pub fn check(row: &Record, plan: &Plan, tallies: &[Tally], input: &Input) -> Result<()> {
    let mut numbers = plan.fields.iter().zip(tallies).filter_map(|(field, tally)| {
        let Reader::Number(style) = field.reader else { return None };
        Some((digits(row.cell(field.cell), style.decimal.unwrap_or(Decimal::Point))?, tally.sum))
    });
    let is_a_sum = numbers.any(|(written, sum)| {
        let decimals = written.as_str().split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let rounding = 0.5 * 0.1_f64.powi(decimals as i32);
        sum != 0.0 && (written.value - sum).abs() <= rounding + 1e-9 * sum.abs()
    });
    if is_a_sum || Converter::new(plan, input, None).row(row).is_err() {
        return Ok(());
    }
    let cause =
        "the last row looks like one of totals, but its numbers are not the sums of the others";
    Err(input.error_at(
        Code::Ambiguous,
        row.line,
        cause,
        format!("pass {KEEP_TOTALS} if it is data, else {DROP_TOTALS}"),
    ))
}
