use priviot_lattice::Gaussian;

use crate::seeded;

/// Pearson's test on the values -12 to 12, with the tails in the outermost.
pub fn assert_gaussian(samples: &[i64]) {
    /// For 24 degrees of freedom, at 0.1%.
    const CRITICAL: f64 = 51.18;
    let statistic = |sigma: f64| {
        let mut weights = [0.0; 25];
        let mut counts = [0.0; 25];
        let bin = |x: i64| (x.clamp(-12, 12) + 12) as usize;
        (-60..=60).for_each(|x| weights[bin(x)] += (-(x * x) as f64 / (2.0 * sigma * sigma)).exp());
        samples.iter().for_each(|&x| counts[bin(x)] += 1.0);
        let scale = samples.len() as f64 / weights.iter().sum::<f64>();
        weights
            .iter()
            .zip(counts)
            .map(|(weight, count)| (count - weight * scale).powi(2) / (weight * scale))
            .sum::<f64>()
    };
    println!("chi-squared {:.1} over {} samples", statistic(Gaussian::SIGMA), samples.len());
    assert!(statistic(Gaussian::SIGMA) < CRITICAL);
    assert!(statistic(Gaussian::SIGMA * 1.02) > CRITICAL, "the test is too weak to see 2%");
}

#[test]
fn samples_fit_the_discrete_gaussian() {
    let mut random = seeded(5);
    assert_gaussian(&(0..1_000_000).map(|_| Gaussian::sample(&mut random)).collect::<Vec<_>>());
}

#[test]
fn the_extremes_are_zero_and_the_bound() {
    assert_eq!(Gaussian::bound(), 42);
    assert_eq!([0, 1 << 127, u128::MAX].map(Gaussian::from_bits), [42, -42, 0]);
}
