use super::noise;

const DRAWS: usize = 40_000;

/// Pearson's statistic over the values from -8 to 8 stays below its 99.99th percentile.
fn assert_follows(mut draw: impl FnMut() -> i128, density: impl Fn(f64) -> f64) {
    let draws = Vec::from_iter((0..DRAWS).map(|_| draw()));
    let total: f64 = (-1000..=1000).map(|value| density(value.into())).sum();
    let excess = |value: i32| {
        let expected = DRAWS as f64 * density(value.into()) / total;
        (draws.iter().filter(|own| **own == value.into()).count() as f64 - expected).powi(2)
            / expected
    };
    let statistic: f64 = (-8..=8).map(excess).sum();
    assert!(statistic < 47.6, "{statistic}");
}

#[test]
fn draws_have_the_distributions_that_they_claim() {
    let noise = &mut noise(1);
    for scale in [1, 3] {
        assert_follows(|| noise.laplace(scale), |value| (-value.abs() / scale as f64).exp());
    }
    for deviation in [3, 7] {
        assert_follows(
            || noise.gaussian(deviation),
            |value| (-0.5 * (value / deviation as f64).powi(2)).exp(),
        );
    }
}

#[test]
fn the_largest_deviation_overflows_nothing() {
    let noise = &mut noise(2);
    let deviation = crate::Noise::DEVIATION_MAX;
    let squares: f64 =
        (0..4000).map(|_| (noise.gaussian(deviation) as f64 / deviation as f64).powi(2)).sum();
    assert!((squares / 4000.0 - 1.0).abs() < 0.1, "{squares}");
}
