//! Runs each mechanism many times with and without one unit, and looks for an event whose chance
//! differs by more than ε allows.

use super::*;

const EPSILON: f64 = 1.0;

/// Wilson's bound at four deviations, below for a negative `side`.
fn chance(hits: usize, runs: usize, side: f64) -> f64 {
    let share = hits as f64 / runs as f64;
    let runs = runs as f64;
    let square = 16.0;
    let spread = (square * (share * (1.0 - share) + square / (4.0 * runs)) / runs).sqrt();
    (share + square / (2.0 * runs) + side * spread) / (1.0 + square / runs)
}

/// A lower bound on the privacy loss, over the events that the statistic lies above or below a cut.
fn observed_loss(runs: u64, mut jobs: [Job; 2], statistic: impl Fn(&mut Job, u64) -> f64) -> f64 {
    let [without, with] = [0, 1].map(|world| {
        Vec::from_iter((0..runs).map(|run| statistic(&mut jobs[world], 2 * run + world as u64)))
    });
    let mut pooled = [&without[..], &with].concat();
    pooled.sort_by(f64::total_cmp);
    let mut loss = f64::NEG_INFINITY;
    for cut in pooled.iter().step_by(pooled.len() / 20) {
        for is_above in [false, true] {
            let [a, b] = [&without, &with]
                .map(|all| all.iter().filter(|own| (*own > cut) == is_above).count());
            for (more, fewer) in [(a, b), (b, a)] {
                loss = loss
                    .max((chance(more, with.len(), -1.0) / chance(fewer, with.len(), 1.0)).ln());
            }
        }
    }
    loss
}

/// A crowd near zero, with and without one patient whose device sends 40 extreme readings.
fn neighbours(crowd: u32, names: &[&str], periods: &[i64]) -> [Job; 2] {
    let member = |device: u32| {
        let values = [
            f64::from(device % 7) / 20.0,
            f64::from(device.is_multiple_of(3)),
            f64::from(device % 2 * 2),
            device.into(),
        ];
        Row { device, time: 0, values }
    };
    let reading = |time| Row { device: crowd, time, values: [1e6, 1.0, 1.0, crowd.into()] };
    let without = Vec::from_iter((0..crowd).map(member));
    let with = Vec::from_iter(without.iter().copied().chain((0..40).map(reading)));
    [without, with].map(|rows| Job { periods: periods.into(), ..Job::new(&rows, names) })
}

/// Each mechanism's observed loss, when it runs under `terms`.
fn losses(terms: impl Fn(Privacy) -> Privacy) -> Vec<(&'static str, f64)> {
    let plain = &terms(declared(EPSILON));
    let with_quantiles = &Privacy { has_quantiles: true, ..plain.clone() };
    let undeclared = &terms(Privacy::new(EPSILON));
    let wards = &Privacy {
        levels: [("ward".into(), WARDS.map(String::from).into())].into(),
        ..plain.clone()
    };
    let of_x = || neighbours(60, &["x"], &[]);
    let slope = |kind| {
        move |job: &mut Job, seed| job.estimates(plain, kind, seed).map_or(0.0, |all| all[1].value)
    };
    let sum_of_counts = |summary: Summary| {
        summary.groups.iter().map(|group| group.fields[0].1.sum.unwrap().value).sum()
    };
    vec![
        ("count", observed_loss(2000, of_x(), |job, seed| job.figures(plain, seed).count.value)),
        (
            "sum",
            observed_loss(2000, of_x(), |job, seed| job.figures(plain, seed).sum.unwrap().value),
        ),
        (
            "mean",
            observed_loss(2000, of_x(), |job, seed| job.figures(plain, seed).mean.unwrap().value),
        ),
        (
            "deviation",
            observed_loss(2000, of_x(), |job, seed| {
                job.figures(plain, seed).deviation.unwrap().value
            }),
        ),
        (
            "histogram",
            observed_loss(200, of_x(), |job, seed| {
                job.figures(with_quantiles, seed).histogram[9].count.value
            }),
        ),
        (
            "quantile",
            observed_loss(200, neighbours(200, &["x"], &[]), |job, seed| {
                job.figures(with_quantiles, seed).quantiles["0.95"].value
            }),
        ),
        (
            "range",
            observed_loss(400, of_x(), |job, seed| {
                job.summary(undeclared, seed).ranges.get("x").map_or(0.0, |range| range.to)
            }),
        ),
        (
            "level",
            observed_loss(2000, neighbours(60, &["ward"], &[]), |job, seed| {
                job.figures(wards, seed).levels["secret"].value
            }),
        ),
        (
            "group",
            observed_loss(1000, neighbours(60, &["x", "ward"], &[]), |job, seed| {
                job.summary(wards, seed).groups[1].fields[0].1.sum.unwrap().value
            }),
        ),
        (
            "periods",
            observed_loss(1000, neighbours(60, &["x"], &[0, 10, 20, 30]), |job, seed| {
                sum_of_counts(job.summary(plain, seed))
            }),
        ),
        ("linear", observed_loss(400, neighbours(500, &["y", "x"], &[]), slope(ModelKind::Linear))),
        (
            "logistic",
            observed_loss(200, neighbours(500, &["y", "x"], &[]), slope(ModelKind::Logistic)),
        ),
    ]
}

#[test]
fn no_mechanism_shows_more_of_a_device_than_epsilon_allows() {
    let losses = losses(|privacy| privacy);
    assert!(losses.iter().all(|(_, loss)| *loss <= EPSILON), "{losses:?}");
}

#[test]
fn nor_of_a_column() {
    let losses = losses(|privacy| Privacy { protects: Protected::named("patient"), ..privacy });
    assert!(losses.iter().all(|(_, loss)| *loss <= EPSILON), "{losses:?}");
}

#[test]
fn the_audit_catches_each_mechanism_when_it_leaves_a_unit_unbounded_and_adds_too_little_noise() {
    let losses =
        losses(|privacy| Privacy { protects: Protected::Row, epsilon: 3.0 * EPSILON, ..privacy });
    assert!(losses.iter().all(|(_, loss)| *loss > EPSILON), "{losses:?}");
}

#[test]
fn the_audit_catches_noise_that_is_half_as_large_as_it_should_be() {
    let broken = &declared(2.0 * EPSILON);
    let loss = observed_loss(8000, neighbours(60, &["x"], &[]), |job, seed| {
        job.figures(broken, seed).sum.unwrap().value
    });
    assert!(loss > EPSILON, "{loss}");
}

#[test]
fn a_level_that_one_unit_has_is_never_named_and_common_ones_are() {
    let [_, mut job] = neighbours(600, &["x", "ward"], &[]);
    for seed in 0..200 {
        let levels = Vec::from_iter(
            job.summary(&declared(EPSILON), seed)
                .groups
                .into_iter()
                .filter_map(|group| group.level),
        );
        assert_eq!(levels, ["east", "west"]);
    }
}
