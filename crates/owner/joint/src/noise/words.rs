//! What a private result costs, and how accurate it can be, for the owner who is asked to give to it.

use priviot_model::short;
use priviot_privacy::{Outlook, Privacy, Protected};

/// Sizes at which a mean's accuracy is shown.
const EXAMPLE_COUNTS: [f64; 2] = [100.0, 10_000.0];

fn two_digits(number: f64) -> String {
    short(format!("{number:.1e}").parse().unwrap_or(number))
}

/// `fields` are those that get a mean.
pub fn explanation(privacy: &Privacy, outlook: &Outlook, fields: &[String]) -> Vec<String> {
    let one = privacy.protects.singular();
    let many = privacy.protects.plural();
    let mut lines = vec![format!(
        "It is private, and spends ε = {} of the budget of each stream that is brought. With or without any one {one}, every result is at most {} times as likely, but for a chance of {:.0e}.",
        privacy.epsilon,
        two_digits(privacy.epsilon.exp()),
        privacy.allowance().delta
    )];
    lines.push(match (&privacy.protects, privacy.max_rows) {
        (Protected::Row, _) => "It protects single rows, and so not a person who has many.".into(),
        (_, 1) => format!("Each {one} counts as one row in a period, however many it has."),
        (_, most) => format!("Each {one} counts as up to {most} rows in a period."),
    });
    lines.push(format!(
        "19 times in 20, the noise moves a count by less than {}. A figure that rests on fewer than {:.0} {many} is mostly noise.",
        two_digits(outlook.count_margin),
        outlook.units_needed.ceil()
    ));
    for (name, margin) in fields
        .iter()
        .filter(|name| privacy.levels_of(name).is_none())
        .filter_map(|name| Some((name, outlook.mean_margin?)))
    {
        let [few, lots] = EXAMPLE_COUNTS.map(|count| match privacy.range_of(name) {
            Some(range) => {
                format!("{} at a count of {count}", two_digits(margin * range.width() / count))
            }
            None => format!(
                "{}% of its range at a count of {count}",
                two_digits(100.0 * margin / count)
            ),
        });
        lines.push(format!("It moves the mean of {name:?} by less than {few}, and {lots}."));
    }
    for (name, range) in &privacy.ranges {
        lines.push(format!(
            "A value of {name:?} outside {} to {} counts as the nearer end.",
            short(range.from),
            short(range.to)
        ));
    }
    for (name, levels) in &privacy.levels {
        lines.push(format!("Only these levels of {name:?} count: {:?}.", Vec::from_iter(levels)));
    }
    if !outlook.undeclared.is_empty() {
        lines.push(format!(
            "A third of its cost goes to finding the range or levels of {:?}. A level is named only from a count of about {}.",
            outlook.undeclared,
            two_digits(outlook.level_threshold)
        ));
    }
    lines
}
