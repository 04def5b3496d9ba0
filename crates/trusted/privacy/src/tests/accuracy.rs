//! The figures are those of the rows, and their intervals hold as often as they claim.

use super::*;

/// One row for each device. `y` is a line with noise or, if `is_class`, a draw with log odds 4x - 2.
fn people(count: u32, is_class: bool) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(1);
    let person = |device: u32| {
        let x = random.f64();
        let y = match is_class {
            true => f64::from(random.f64() < 1.0 / (1.0 + (2.0 - 4.0 * x).exp())),
            false => 0.2 + 0.5 * x + 0.1 * f64::from(device % 2) + 0.1 * random.f64(),
        };
        Row { device, time: 0, values: [x, y, f64::from(device % 2 * 2), device.into()] }
    };
    (0..count).map(person).collect()
}

#[track_caller]
fn assert_covers(name: &str, figures: impl Iterator<Item = Figure>, truth: f64, width_max: f64) {
    let figures = Vec::from_iter(figures);
    let holding = figures.iter().filter(|own| (own.low..=own.high).contains(&truth)).count();
    assert!(
        holding as f64 >= 0.88 * figures.len() as f64,
        "{name}: {holding} hold {truth}: {:?}",
        figures[0]
    );
    assert!(figures.iter().all(|own| own.high - own.low < width_max), "{name}: {:?}", figures[0]);
}

#[test]
fn the_intervals_of_statistics_hold() {
    let rows = people(3000, false);
    let mut values = Vec::from_iter(rows.iter().map(|row| row.values[0]));
    values.sort_by(f64::total_cmp);
    let sum: f64 = values.iter().sum();
    let deviation =
        (values.iter().map(|value| (value - sum / 3000.0).powi(2)).sum::<f64>() / 3000.0).sqrt();
    let mut job = Job::new(&rows, &["x"]);
    let privacy = Privacy { has_quantiles: true, ..declared(1.0) };
    let runs = Vec::from_iter((0..200).map(|seed| job.figures(&privacy, seed)));
    assert_covers("count", runs.iter().map(|run| run.count), 3000.0, 30.0);
    assert_covers("sum", runs.iter().map(|run| run.sum.unwrap()), sum, 20.0);
    assert_covers("mean", runs.iter().map(|run| run.mean.unwrap()), sum / 3000.0, 0.005);
    assert_covers("deviation", runs.iter().map(|run| run.deviation.unwrap()), deviation, 0.005);
    assert_covers("median", runs.iter().map(|run| run.quantiles["0.5"]), values[1500], 0.08);
    let first_bin = values.partition_point(|value| *value < 0.1) as f64;
    assert_covers("bin", runs.iter().map(|run| run.histogram[0].count), first_bin, 23.0);

    let promised = Outlook::of_statistics(&privacy, &["x".into()], 1, 1);
    let Figure { value, high, .. } = runs[0].mean.unwrap();
    assert!(high - value <= promised.mean_margin.unwrap() / 3000.0);
    assert!((runs[0].count.high - runs[0].count.value - promised.count_margin).abs() < 2.0);
}

#[test]
fn the_intervals_of_models_hold() {
    for (kind, width_max, near) in
        [(ModelKind::Linear, 0.1, [0.25, 0.5, 0.1]), (ModelKind::Logistic, 1.0, [-2.0, 4.0, 0.0])]
    {
        let mut job = Job::new(&people(10_000, kind == ModelKind::Logistic), &["y", "x", "ward"]);
        let quiet = job.estimates(&declared(100.0), kind, 0).unwrap();
        let runs =
            Vec::from_iter((0..60).map(|seed| job.estimates(&declared(1.0), kind, seed).unwrap()));
        for (term, expected) in near.into_iter().enumerate() {
            assert!((quiet[term].value - expected).abs() < width_max / 5.0, "{kind:?}: {quiet:?}");
            assert_covers(
                &format!("{kind:?} {term}"),
                runs.iter().map(|run| run[term]),
                quiet[term].value,
                width_max,
            );
        }
    }
}

#[test]
fn a_unit_counts_as_up_to_max_rows_in_each_period() {
    // A hundred devices with two readings of 0, and a hundred with twenty of 1, on each of two days.
    let readings = |device: u32| {
        let (count, x) = if device < 100 { (2, 0.0) } else { (20, 1.0) };
        (0..2 * count).map(move |row| Row {
            device,
            time: row % 2,
            values: [x, 0.0, 0.0, device.into()],
        })
    };
    let mut job = Job {
        periods: vec![0, 1],
        ..Job::new(&Vec::from_iter((0..200).flat_map(readings)), &["x"])
    };
    for protects in ["device", "patient"].map(Protected::named) {
        for (max_rows, count, mean) in
            [(1, 200.0, 0.5), (8, 1000.0, 0.8), (20, 2200.0, 20.0 / 22.0)]
        {
            let summary = job
                .summary(&Privacy { protects: protects.clone(), max_rows, ..declared(100.0) }, 1);
            assert_eq!(summary.groups.len(), 2);
            for (_, figures) in summary.groups.iter().map(|group| &group.fields[0]) {
                assert!((figures.count.value - count).abs() < 4.0, "{figures:?}");
                assert!((figures.mean.unwrap().value - mean).abs() < 0.002, "{figures:?}");
            }
        }
    }
}

#[test]
fn a_found_range_holds_the_crowd_and_ignores_one_outlier() {
    for (low, high, from, to) in [
        (80.0, 170.0, 64.0, 256.0),
        (-3.0, 0.3, -4.0, 0.5),
        (-9.0, -5.0, -16.0, -4.0),
        (0.0, 0.0, 0.0, 1.0),
    ] {
        let value = |device: u32| {
            if device == 0 {
                1e9
            } else if device.is_multiple_of(2) {
                low
            } else {
                high
            }
        };
        let rows = Vec::from_iter((0..400).map(|device| Row {
            device,
            time: 0,
            values: [value(device); 4],
        }));
        assert_eq!(
            Job::new(&rows, &["x"]).summary(&Privacy::new(1.0), 1).ranges["x"],
            Range { from, to }
        );
    }
}

#[test]
fn no_rows_and_missing_or_infinite_values_give_figures_and_no_failure() {
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(|x| Row {
        device: 0,
        time: 0,
        values: [x, x, f64::NAN, f64::NAN],
    });
    for rows in [&[][..], &odd] {
        for protects in ["device", "row", "patient"].map(Protected::named) {
            let privacy = Privacy { protects, has_quantiles: true, ..declared(1.0) };
            let figures = Job::new(rows, &["x"]).figures(&privacy, 1);
            assert!(
                figures.count.value < 30.0
                    && figures.sum.unwrap().value.is_finite()
                    && figures.mean.is_none()
            );
            assert_eq!(Job::new(rows, &["x", "ward"]).summary(&privacy, 1).too_rare, ["ward"]);
        }
    }
}
