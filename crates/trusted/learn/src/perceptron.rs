//! A perceptron with one hidden layer of rectified units, trained by Adam.

use std::f64::consts::PI;

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Rows,
    descent::residuals,
    design::Design,
    evaluate::Scorer,
    kernel::{Strip, TILE_ROWS, ZEROS, combine, dot},
    learner::{Formula, Goal, Learned, Learner, Needs, Problem},
    oblivious::{mask, masked},
    processor::vectorized,
    shuffle::Shuffler,
    single_scan::Shortcut,
    tile::Tile,
};

pub const UNITS_MAX: u32 = 1_024;
const RATE: f64 = 0.003;

pub struct Perceptron {
    pub units: Option<u32>,
    pub epochs: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    /// Each term is standardised by these first.
    pub means: Vec<f64>,
    pub deviations: Vec<f64>,
    /// For each hidden unit, one weight for each term.
    pub hidden_weights: Vec<Vec<f64>>,
    pub hidden_biases: Vec<f64>,
    pub output_weights: Vec<f64>,
    pub output_bias: f64,
}

/// Standardised.
#[derive(Serialize, Deserialize)]
struct Layers {
    /// The number of a hidden unit's weights: its bias, and one for each feature.
    inputs: usize,
    units: usize,
    /// Each hidden unit's weights, then the output's bias and its weight for each unit.
    weights: Vec<f64>,
}

impl Learner for Perceptron {
    type Fitted = Network;

    fn needs(&self) -> Needs {
        Needs { goal: Goal::Either, is_divisible: false, shortcut: Shortcut::Nothing }
    }

    fn fit(&self, problem: &mut Problem<'_>) -> Result<Learned<Network>> {
        let units = self.units.unwrap_or(100) as usize;
        let epochs = self.epochs.unwrap_or(problem.epochs(2e6, 200.0));
        let design = &problem.design;
        let mut layers = Layers::new(design, units, problem.seed, problem.base_score);
        let shuffler = Shuffler::new(design, problem.seed, problem.limits);
        layers.train(problem.rows, design, shuffler, problem.penalty, epochs)?;
        let fitted = layers.network(design);
        Ok(Learned { fitted, evaluation: problem.evaluate(layers, None)?, uncertainty: None })
    }
}

impl Formula for Network {
    fn fits(&self, terms: usize) -> bool {
        let mut by_term = self.hidden_weights.iter().chain([&self.means, &self.deviations]);
        let units = self.hidden_weights.len();
        by_term.all(|values| values.len() == terms)
            && self.hidden_biases.len() == units
            && self.output_weights.len() == units
    }

    fn score(&self, terms: &[f64]) -> f64 {
        let scales = self.means.iter().zip(&self.deviations);
        let standardised =
            terms.iter().zip(scales).map(|(x, (mean, deviation))| (x - mean) / deviation);
        let values = Vec::from_iter(standardised);
        let activation = |(weights, bias): (&Vec<f64>, &f64)| {
            (bias + weights.iter().zip(&values).map(|(w, x)| w * x).sum::<f64>()).max(0.0)
        };
        let activations = self.hidden_weights.iter().zip(&self.hidden_biases).map(activation);
        self.output_bias + activations.zip(&self.output_weights).map(|(x, w)| x * w).sum::<f64>()
    }
}

impl Scorer for Layers {
    const SCAN_NAME: &str = "network's scores";

    fn fits(&self, design: &Design) -> bool {
        !design.is_bare
            && self.inputs == design.unknowns()
            && self.units <= UNITS_MAX as usize
            && self.weights.len() == self.units * (self.inputs + 1) + 1
    }

    fn scores(&self, tile: &Tile<'_>) -> Strip {
        self.forward(tile.strips(), &mut Vec::new())
    }
}

impl Layers {
    /// Weights start uniform within the bound of Glorot and Bengio.
    fn new(design: &Design, units: usize, seed: u64, output_bias: f64) -> Self {
        let inputs = design.unknowns();
        let mut random = fastrand::Rng::with_seed(!seed);
        let mut draw = |fans: usize| (2.0 * random.f64() - 1.0) * (6.0 / fans as f64).sqrt();
        let mut weights: Vec<f64> = (0..units * inputs).map(|_| draw(inputs + units)).collect();
        weights.push(output_bias);
        weights.extend((0..units).map(|_| draw(units + 1)));
        Self { inputs, units, weights }
    }

    /// Leaves the ones and each unit's activation in `hidden`.
    fn forward(&self, tile: &[Strip], hidden: &mut Vec<Strip>) -> Strip {
        let (first, second) = self.weights.split_at(self.units * self.inputs);
        hidden.resize(self.units + 1, ZEROS);
        vectorized!({
            hidden[0] = tile[0];
            for (activation, weights) in hidden[1..].iter_mut().zip(first.chunks_exact(self.inputs))
            {
                *activation = combine(tile, weights);
                activation.iter_mut().for_each(|value| *value = (*value + value.abs()) / 2.0);
            }
            combine(hidden, second)
        })
    }

    /// The direction in which the batch's summed loss falls.
    fn backward(&self, batch: &[Strip], hidden: &[Strip], residuals: &Strip, gradient: &mut [f64]) {
        let (first, second) = gradient.split_at_mut(self.units * self.inputs);
        let outgoing = &self.weights[first.len() + 1..];
        vectorized!({
            for (slope, activation) in second.iter_mut().zip(hidden) {
                *slope = dot(activation, residuals);
            }
            for (unit, slopes) in first.chunks_exact_mut(self.inputs).enumerate() {
                let mut blame = *residuals;
                for (blame, &activation) in blame.iter_mut().zip(&hidden[unit + 1]) {
                    *blame = masked(mask(activation > 0.0), *blame * outgoing[unit]);
                }
                for (slope, strip) in slopes.iter_mut().zip(batch) {
                    *slope = dot(strip, &blame);
                }
            }
        });
    }

    /// The step falls to zero along a cosine, so the last epoch ends at rest.
    fn train(
        &mut self,
        rows: &mut dyn Rows,
        design: &Design,
        mut shuffler: Shuffler<'_>,
        penalty: f64,
        epochs: u32,
    ) -> Result<()> {
        let steps = f64::from(epochs) * (design.rows / TILE_ROWS as f64).ceil();
        let mut step = 0.0;
        let mut hidden = Vec::new();
        let mut gradient = vec![0.0; self.weights.len()];
        let mut averages = vec![(0.0, 0.0); self.weights.len()];
        let decay: Vec<f64> = (0..self.weights.len())
            .map(|index| if self.is_bias(index) { 0.0 } else { penalty / design.rows })
            .collect();
        for _ in 0..epochs {
            shuffler.epoch(rows, |batch| {
                let scores = self.forward(batch, &mut hidden);
                let (residuals, _) = residuals(batch, &scores, design.classifies());
                self.backward(batch, &hidden, &residuals, &mut gradient);
                let schedule = (1.0 + (PI * step / steps).cos()) / 2.0;
                step += 1.0;
                let unbias = (1.0 - 0.999_f64.powf(step)).sqrt() / (1.0 - 0.9_f64.powf(step));
                for (index, (weight, (mean, square))) in
                    self.weights.iter_mut().zip(&mut averages).enumerate()
                {
                    let slope = gradient[index] / design.rows.min(TILE_ROWS as f64)
                        - decay[index] * *weight;
                    // The tiny term keeps a dead unit's average from becoming subnormal, and slow.
                    *mean = 0.9 * *mean + 0.1 * slope + 1e-30;
                    *square = 0.999 * *square + 0.001 * slope * slope + 1e-60;
                    *weight += RATE * schedule * unbias * *mean / (square.sqrt() + 1e-8);
                }
            })?;
        }
        Ok(())
    }

    fn is_bias(&self, index: usize) -> bool {
        index <= self.units * self.inputs && index.is_multiple_of(self.inputs)
    }

    fn network(&self, design: &Design) -> Network {
        let (first, second) = self.weights.split_at(self.units * self.inputs);
        let units = || first.chunks_exact(self.inputs);
        Network {
            means: design.features.iter().map(|feature| feature.mean).collect(),
            deviations: design.features.iter().map(|feature| feature.deviation).collect(),
            hidden_weights: units().map(|unit| unit[1..].to_vec()).collect(),
            hidden_biases: units().map(|unit| unit[0]).collect(),
            output_weights: second[1..].iter().map(|w| w * design.target.deviation).collect(),
            output_bias: second[0] * design.target.deviation + design.target.mean,
        }
    }
}
