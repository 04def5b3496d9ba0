//! Compass directions. Winds from 355° and 15° average to 5°, so their mean is that of their unit vectors.

use priviot_engine::{Selection, Wave};
use priviot_learn::{Column, ColumnKind};
use priviot_model::unit::usual_spelling;

use crate::groups::{FieldStats, Group};

/// With no unit, smaller numbers are codes for the points of the compass.
const CODE_MAX: f64 = 36.0;
/// A shorter mean vector points nowhere.
const LENGTH_MIN: f64 = 1e-9;

fn may_be_bearing(column: &Column) -> bool {
    let is_in_degrees = column.unit.as_deref().map(|unit| usual_spelling(unit) == "°");
    column.kind == ColumnKind::Number
        && is_in_degrees != Some(false)
        && priviot_table::names_a_direction(&column.name, is_in_degrees.is_some())
}

/// The further columns that the engine is to summarise.
pub fn waves<'a>(columns: &[&'a Column]) -> Vec<(&'a Column, Wave)> {
    let bearings = columns.iter().filter(|column| may_be_bearing(column));
    bearings.flat_map(|column| [(*column, Wave::Sine), (*column, Wave::Cosine)]).collect()
}

pub fn select(selections: &mut [Selection], waves: &[(&Column, Wave)]) {
    for (selection, (_, wave)) in selections.iter_mut().zip(waves) {
        selection.wave = Some(*wave);
    }
}

/// Makes the figures of each bearing circular, and returns their names. The groups' fields go on with
/// the [`waves`], except in a joint job, whose bearings therefore get no mean.
pub fn settle(columns: &[&Column], groups: &mut [Group]) -> Vec<String> {
    let mut names = Vec::new();
    let candidates = columns.iter().enumerate().filter(|(_, column)| may_be_bearing(column));
    for (waves, (index, column)) in (columns.len()..).step_by(2).zip(candidates) {
        let fields = || groups.iter().map(|group| &group.fields[index]);
        let greatest = fields().filter_map(|field| field.max).reduce(f64::max);
        let is_in_range = greatest.is_none_or(|greatest| greatest > CODE_MAX && greatest <= 360.0);
        if column.unit.is_none() && !is_in_range {
            continue;
        }
        for group in groups.iter_mut() {
            let mean_of = |place: usize| group.fields.get(place)?.mean;
            let vector = mean_of(waves).zip(mean_of(waves + 1));
            make_circular(&mut group.fields[index], vector);
        }
        names.push(column.name.clone());
    }
    names
}

/// Quantiles have no meaning on a circle.
fn make_circular(field: &mut FieldStats, vector: Option<(f64, f64)>) {
    let rounded = |degrees: f64| (degrees * 1e9).round() / 1e9;
    let vector = vector.filter(|(east, north)| east.hypot(*north) > LENGTH_MIN);
    field.mean = vector.map(|(east, north)| {
        rounded(rounded(east.atan2(north).to_degrees()).rem_euclid(360.0) + 0.0)
    });
    let deviation = |(east, north): (f64, f64)| {
        (-2.0 * east.hypot(north).min(1.0).ln()).abs().sqrt().to_degrees()
    };
    field.deviation = field.deviation.and(vector).map(deviation);
    field.distribution = None;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_direction_in_degrees_is_taken_for_a_bearing() {
        let column = |name, unit: Option<&str>| Column {
            unit: unit.map(String::from),
            ..Column::new(name, ColumnKind::Number)
        };
        assert!(
            may_be_bearing(&column("wind_dir", Some("deg")))
                && may_be_bearing(&column("heading", None))
        );
        assert!(
            !may_be_bearing(&column("heading", Some("rad")))
                && !may_be_bearing(&column("tilt", Some("°")))
        );
    }
}
