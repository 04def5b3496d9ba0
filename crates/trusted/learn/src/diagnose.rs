//! Finds the features that a model cannot, or should not, rely on.

use priviot_error::{
    Doubt, Warning, name_key,
    setting::{EXCLUDE, INDEPENDENT, L2},
};

use crate::{
    Column, ColumnKind, Uncertainty,
    design::{Design, Feature},
    oblivious::{larger, reveal, reveal_number},
    survey::Survey,
    triangle::Triangle,
};

/// Past this inflation of a coefficient's variance, its column is all but determined by the others.
const INFLATION_MAX: f64 = 1e3;
/// Past this condition number, fewer than about nine digits are sure.
const CONDITION_MAX: f64 = 1e7;

fn quoted<'a>(features: impl Iterator<Item = &'a Feature>) -> String {
    const NAMED_MAX: usize = 8;
    let mut names: Vec<_> = features.map(|feature| format!("{:?}", feature.term.name())).collect();
    if names.len() > NAMED_MAX {
        let others = format!("{} more", names.len() - NAMED_MAX);
        names.splice(NAMED_MAX.., [others]);
    }
    names.join(", ")
}

/// Takes out of the design and its factor each column that earlier ones determine, and names them.
pub fn drop_determined(
    design: &mut Design,
    factor: &mut Triangle,
    warnings: &mut Vec<Warning>,
) -> Vec<String> {
    // A value's last bit, in deviations of its column.
    let rounding =
        |feature: &Feature| f64::EPSILON * (1.0 + feature.mean.abs() / feature.deviation);
    let mut dropped = Vec::new();
    let mut column = 1;
    while column < design.unknowns() {
        let feature = &design.features[column - 1];
        let shares = factor.solve(factor.column(column, column));
        let earlier = || design.features.iter().zip(&shares[1..]);
        let noise =
            rounding(feature) + earlier().map(|(x, share)| rounding(x) * share.abs()).sum::<f64>();
        let unexplained = factor.at(column, column).abs() / design.rows.sqrt();
        if !feature.constant && reveal(unexplained > larger(16.0 * noise, 1e-12)) {
            column += 1;
            continue;
        }
        let name = feature.term.name();
        let causes =
            quoted(earlier().filter(|(_, share)| reveal(share.abs() > 1e-6)).map(|(x, _)| x));
        let message = if causes.is_empty() {
            format!("{name:?} is constant in the used rows, so it is left out")
        } else {
            format!("{name:?} is determined by {causes}, so it is left out")
        };
        warnings.push(Doubt::Collinear.warning(message));
        dropped.push(name);
        design.features.remove(column - 1);
        factor.remove(column);
    }
    dropped
}

/// Warns of columns that are nearly determined, and returns an estimate of the condition number.
pub fn conditioning(
    design: &Design,
    factor: &Triangle,
    penalised: bool,
    warnings: &mut Vec<Warning>,
) -> f64 {
    let variances = factor.variances(design.unknowns());
    let varying = design.features.iter().zip(&variances[1..]).filter(|(x, _)| !x.constant);
    let inflations: Vec<_> = varying.map(|(x, variance)| (x, variance * design.rows)).collect();
    let inflated = quoted(
        inflations.iter().filter(|x| !penalised && reveal(x.1 > INFLATION_MAX)).map(|x| x.0),
    );
    if !inflated.is_empty() {
        let message = format!(
            "{inflated} nearly determine one another, so their separate coefficients mean little; \
             leave some out, or pass {L2}"
        );
        warnings.push(Doubt::Collinear.warning(message));
    }
    let condition = (inflations.iter().map(|x| x.1).sum::<f64>() * design.unknowns() as f64).sqrt();
    if reveal(condition > CONDITION_MAX) {
        let power_of_two = f64::from_bits(condition.to_bits() >> 52 << 52);
        let condition = reveal_number(power_of_two) * std::f64::consts::SQRT_2;
        let message = format!(
            "the features have a condition number near {condition:.0e}, so the last digits of the \
             readings can change the first digits of the coefficients; centre or drop some, or pass {L2}"
        );
        warnings.push(Doubt::IllConditioned.warning(message));
    }
    condition
}

/// Warns of counters and ids, and of held-out levels that training never saw.
pub fn suspect_columns(columns: &[Column], survey: &Survey, warnings: &mut Vec<Warning>) {
    const NEIGHBOURS_MIN: f64 = 19.0;
    for (column, seen) in columns.iter().zip(&survey.columns).skip(1) {
        let name = &column.name;
        let neighbours = survey.counts.neighbours;
        let counts_up =
            neighbours >= NEIGHBOURS_MIN && reveal(seen.increments >= 0.98 * neighbours);
        if column.kind == ColumnKind::Number && (counts_up || is_named_like_an_id(name)) {
            let message = format!(
                "{name:?} looks like a counter or an id, which says nothing about new rows; \
                 leave it out with {EXCLUDE}"
            );
            warnings.push(Doubt::Identifier.warning(message));
        }
        let unseen = seen.unseen;
        if unseen > 0.0 {
            let message = format!(
                "{unseen} held-out rows have a level of {name:?} that no training row has, so \
                 they have no prediction and are not scored"
            );
            warnings.push(Doubt::UnseenLevel.warning(message));
        }
    }
}

/// Says what became of the standard errors of rows that are not independent.
pub fn autocorrelation(uncertainty: Option<&Uncertainty>) -> Warning {
    let message = match uncertainty.and_then(|uncertainty| uncertainty.lags) {
        Some(lags) => format!(
            "neighbouring residuals correlate, so the standard errors, intervals and p-values are \
             Newey and West's, over {lags} lags within each device"
        ),
        None => format!(
            "the residuals drift over too much of the data to tell the coefficients' precision, so \
                 there are no standard errors, intervals or p-values; gather a longer history or more \
                 devices, or add features that explain the drift. If the rows are independent and \
                 merely sorted, pass {INDEPENDENT}"
        ),
    };
    Doubt::Autocorrelated.warning(message)
}

fn is_named_like_an_id(name: &str) -> bool {
    let key = name_key(name);
    let last_word = key.rsplit([' ', '_', '-', '.']).next().unwrap_or_default();
    key.ends_with('#') || ["id", "uid", "uuid", "serial", "seq", "counter"].contains(&last_word)
}
