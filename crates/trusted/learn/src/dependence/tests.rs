use crate::{
    BLOCK_ROWS, Block, Column, ColumnKind, Fit, Limits, Parameters, Training, oblivious::Mode,
    train,
};

#[derive(Clone, Copy)]
struct Reading {
    device: u32,
    y: f64,
    x: f64,
}

fn noise(random: &mut fastrand::Rng) -> f64 {
    random.f64() + random.f64() + random.f64() - 1.5
}

/// Two unrelated series for each device, in which a value keeps `memory` of the one before it.
fn unrelated(seed: u64, lengths: &[usize], memory: f64) -> Vec<Reading> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut readings = Vec::new();
    for (device, &length) in (0..).zip(lengths) {
        let mut reading = Reading { device, y: 0.0, x: 0.0 };
        for _ in 0..length {
            reading.y = memory * reading.y + noise(&mut random);
            reading.x = memory * reading.x + noise(&mut random);
            readings.push(reading);
        }
    }
    readings
}

fn fit(readings: &[Reading]) -> Fit {
    let block = |(number, readings): (u64, &[Reading])| {
        let mut block = Block { number, rows: readings.len(), ..Block::new(2) };
        for (row, reading) in readings.iter().enumerate() {
            block.device[row] = reading.device;
            block.columns[0][row] = reading.y;
            block.columns[1][row] = reading.x;
        }
        block.keep_all();
        block
    };
    let mut blocks = Vec::from_iter((0..).zip(readings.chunks(BLOCK_ROWS)).map(block));
    let columns = ["y", "x"].map(|name| Column::new(name, ColumnKind::Number));
    let limits = Limits { memory_bytes: 16 << 20, mode: Mode::Oblivious };
    train(&mut blocks, &columns, &Training::default(), limits).unwrap()
}

fn line(fit: &Fit) -> (f64, f64) {
    let Parameters::Linear(line) = &fit.parameters else { unreachable!() };
    (line.intercept, line.coefficients[0])
}

/// Of 200 seeds, how many give errors, and how many of those put the slope 2.2 errors from zero.
fn verdicts(readings: impl Fn(u64) -> Vec<Reading>) -> (usize, usize) {
    let is_significant = |seed| {
        let fit = fit(&readings(seed));
        Some(line(&fit).1.abs() > 2.2 * fit.uncertainty?.standard_errors[1])
    };
    let given = Vec::from_iter((0..200).filter_map(is_significant));
    (given.len(), given.iter().filter(|is_significant| **is_significant).count())
}

#[test]
fn the_errors_are_those_of_the_textbook_sum() {
    let readings = unrelated(1, &[1_500, 1, 20, 64, 65, 900], 0.7);
    let fit = fit(&readings);
    let (intercept, slope) = line(&fit);
    let uncertainty = fit.uncertainty.unwrap();
    let lags = uncertainty.lags.unwrap() as usize;

    let rows = readings.len() as f64;
    let mean = readings.iter().map(|reading| reading.x).sum::<f64>() / rows;
    let squares: f64 = readings.iter().map(|reading| (reading.x - mean).powi(2)).sum();
    let score = |own: &Reading| (own.x - mean) * (own.y - intercept - slope * own.x);
    let mut spread = 0.0;
    for lag in 0..=lags {
        let weight = if lag == 0 { 1.0 } else { 2.0 * (1.0 - lag as f64 / (lags + 1) as f64) };
        let pairs = readings.iter().zip(&readings[lag..]).filter(|(a, b)| a.device == b.device);
        spread += weight * pairs.map(|(a, b)| score(a) * score(b)).sum::<f64>();
    }
    let expected = (spread * rows / (rows - 2.0)).sqrt() / squares;
    assert!((uncertainty.standard_errors[1] / expected - 1.0).abs() < 1e-10);
}

#[test]
fn unrelated_series_are_seldom_called_related() {
    for (lengths, memory) in [(&[3_000][..], 0.9), (&[30; 60], 1.0), (&[600], 0.5), (&[600], 0.0)] {
        let (given, significant) = verdicts(|seed| unrelated(seed, lengths, memory));
        assert!(given >= 180 && significant <= 16, "{memory}: {significant} of {given}");
    }
}

#[test]
fn sites_that_take_turns_are_not_taken_for_independent_rows() {
    let (given, significant) = verdicts(|seed| {
        let readings = unrelated(seed, &[2_000; 3], 0.8);
        let turn = |row: usize| Reading { device: 0, ..readings[row % 3 * 2_000 + row / 3] };
        (0..readings.len()).map(turn).collect()
    });
    assert!(given >= 180 && significant <= 16, "{significant} of {given}");
}

#[test]
fn random_walks_get_no_errors_even_under_noise() {
    assert!(verdicts(|seed| unrelated(seed, &[500], 1.0)).0 <= 2);
    let (given, significant) = verdicts(|seed| {
        let mut random = fastrand::Rng::with_seed(!seed);
        let blur = |own: Reading| Reading { y: own.y + 30.0 * noise(&mut random), ..own };
        unrelated(seed, &[3_000], 1.0).into_iter().map(blur).collect()
    });
    assert!(significant <= 16, "{significant} of {given}");
}
