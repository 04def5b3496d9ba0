//! A perceptron with one hidden layer of rectified units, trained by Adam.

use std::f64::consts::PI;

use priviot_error::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Parameters, Rows,
    design::Design,
    evaluate::Scorer,
    kernel::{Strip, TILE_ROWS, ZEROS, add_scaled, combine, dot},
    learner::{Goal, Learned, Learner, Needs, Problem},
    loss::residuals_of_each,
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
    pub output_weights: Outputs<Vec<f64>>,
    pub output_bias: Outputs<f64>,
}

/// Of a model's one score, or of each of more than two classes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outputs<T> {
    One(T),
    Each(Vec<T>),
}

/// Standardised.
#[derive(Serialize, Deserialize)]
struct Layers {
    /// The number of a hidden unit's weights: its bias, and one for each feature.
    inputs: usize,
    units: usize,
    /// Each hidden unit's weights, then each output's bias and its weight for each unit.
    weights: Vec<f64>,
}

impl Learner for Perceptron {
    fn needs(&self) -> Needs {
        Needs {
            goal: Goal::Either,
            is_divisible: false,
            takes_gaps: false,
            shortcut: Shortcut::Nothing,
        }
    }

    fn fit(&self, problem: &mut Problem<'_>) -> Result<Learned> {
        let units = self.units.unwrap_or(100) as usize;
        let epochs = self.epochs.unwrap_or(problem.epochs(2e6, 200.0));
        let design = &problem.design;
        let mut layers = Layers::new(design, units, problem.training.seed, &problem.base_scores);
        let shuffler = Shuffler::new(design, problem.training.seed, problem.limits);
        layers.train(problem.rows, design, shuffler, problem.penalty, epochs)?;
        let parameters = Parameters::Network(layers.network(design));
        Ok(Learned { parameters, evaluation: problem.evaluate(layers, None)?, uncertainty: None })
    }
}

impl<T> Outputs<T> {
    fn of(mut all: Vec<T>) -> Self {
        if all.len() == 1 { Self::One(all.remove(0)) } else { Self::Each(all) }
    }

    pub fn all(&self) -> &[T] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::Each(all) => all,
        }
    }
}

impl Network {
    pub(crate) fn fits(&self, terms: usize) -> bool {
        let mut by_term = self.hidden_weights.iter().chain([&self.means, &self.deviations]);
        let mut by_unit = self.output_weights.all().iter().chain([&self.hidden_biases]);
        by_term.all(|values| values.len() == terms)
            && by_unit.all(|values| values.len() == self.hidden_weights.len())
            && self.output_weights.all().len() == self.output_bias.all().len()
    }

    pub(crate) fn scores<const ROWS: usize>(&self, terms: &[[f64; ROWS]]) -> Vec<[f64; ROWS]> {
        let scales = self.means.iter().zip(&self.deviations);
        let standardised = Vec::from_iter(
            terms
                .iter()
                .zip(scales)
                .map(|(own, (mean, deviation))| own.map(|x| (x - mean) / deviation)),
        );
        let mut scores = Vec::from_iter(self.output_bias.all().iter().map(|bias| [*bias; ROWS]));
        vectorized!(for (unit, weights) in self.hidden_weights.iter().enumerate() {
            let mut activation = [self.hidden_biases[unit]; ROWS];
            standardised
                .iter()
                .zip(weights)
                .for_each(|(x, own)| add_scaled(&mut activation, *own, x));
            rectify(&mut activation);
            for (scores, weights) in scores.iter_mut().zip(self.output_weights.all()) {
                add_scaled(scores, weights[unit], &activation);
            }
        });
        scores
    }

    /// Two more units carry the term through: one its positive part, and one its negative.
    pub(crate) fn anchor(&mut self, term: usize, share: f64) {
        let mut outgoing =
            Vec::from_iter(self.output_weights.all()[0].iter().map(|own| own * share));
        for sign in [1.0, -1.0] {
            let mut weights = vec![0.0; self.means.len()];
            weights[term] = sign;
            self.hidden_weights.push(weights);
            self.hidden_biases.push(0.0);
            outgoing.push(sign * self.deviations[term]);
        }
        self.output_weights = Outputs::One(outgoing);
        self.output_bias = Outputs::One(self.output_bias.all()[0] * share + self.means[term]);
    }
}

#[inline(always)]
fn rectify(values: &mut [f64]) {
    values.iter_mut().for_each(|value| *value = (*value + value.abs()) / 2.0);
}

impl Scorer for Layers {
    const SCAN_NAME: &str = "network's scores";

    fn fits(&self, design: &Design) -> bool {
        !design.is_bare
            && self.inputs == design.unknowns()
            && self.units <= UNITS_MAX as usize
            && self.weights.len() == self.units * self.inputs + design.outputs() * (self.units + 1)
    }

    fn scores(&self, tile: &Tile<'_>) -> Vec<Strip> {
        self.forward(tile.strips(), &mut Vec::new())
    }
}

impl Layers {
    /// Weights start uniform within the bound of Glorot and Bengio.
    fn new(design: &Design, units: usize, seed: u64, output_biases: &[f64]) -> Self {
        let inputs = design.unknowns();
        let mut random = fastrand::Rng::with_seed(!seed);
        let mut draw = |fans: usize| (2.0 * random.f64() - 1.0) * (6.0 / fans as f64).sqrt();
        let mut weights: Vec<f64> = (0..units * inputs).map(|_| draw(inputs + units)).collect();
        for bias in output_biases {
            weights.push(*bias);
            weights.extend((0..units).map(|_| draw(units + output_biases.len())));
        }
        Self { inputs, units, weights }
    }

    /// Leaves the ones and each unit's activation in `hidden`.
    fn forward(&self, tile: &[Strip], hidden: &mut Vec<Strip>) -> Vec<Strip> {
        let (first, second) = self.weights.split_at(self.units * self.inputs);
        hidden.resize(self.units + 1, ZEROS);
        vectorized!({
            hidden[0] = tile[0];
            for (activation, weights) in hidden[1..].iter_mut().zip(first.chunks_exact(self.inputs))
            {
                *activation = combine(tile, weights);
                rectify(activation);
            }
        });
        second.chunks(self.units + 1).map(|weights| vectorized!(combine(hidden, weights))).collect()
    }

    /// The direction in which the batch's summed loss falls.
    fn backward(
        &self,
        batch: &[Strip],
        hidden: &[Strip],
        residuals: &[Strip],
        gradient: &mut [f64],
    ) {
        let (first, second) = gradient.split_at_mut(self.units * self.inputs);
        let outgoing = self.weights[first.len()..].chunks(self.units + 1);
        vectorized!({
            for (slopes, residuals) in second.chunks_mut(self.units + 1).zip(residuals) {
                slopes.iter_mut().zip(hidden).for_each(|(slope, own)| *slope = dot(own, residuals));
            }
            for (unit, slopes) in first.chunks_exact_mut(self.inputs).enumerate() {
                let mut passed_back = ZEROS;
                for (weights, residuals) in outgoing.clone().zip(residuals) {
                    add_scaled(&mut passed_back, weights[unit + 1], residuals);
                }
                let mut blame = ZEROS;
                for (row, blame) in blame.iter_mut().enumerate() {
                    *blame = masked(mask(hidden[unit + 1][row] > 0.0), passed_back[row]);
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
                let residuals = residuals_of_each(design, batch, &scores);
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
        match index.checked_sub(self.units * self.inputs) {
            Some(of_outputs) => of_outputs.is_multiple_of(self.units + 1),
            None => index.is_multiple_of(self.inputs),
        }
    }

    fn network(&self, design: &Design) -> Network {
        let (first, second) = self.weights.split_at(self.units * self.inputs);
        let units = || first.chunks_exact(self.inputs);
        let outputs = || second.chunks_exact(self.units + 1);
        let target = &design.target;
        let in_file_units =
            |output: &[f64]| output[1..].iter().map(|w| w * target.deviation).collect();
        Network {
            means: design.features.iter().map(|feature| feature.mean).collect(),
            deviations: design.features.iter().map(|feature| feature.deviation).collect(),
            hidden_weights: units().map(|unit| unit[1..].to_vec()).collect(),
            hidden_biases: units().map(|unit| unit[0]).collect(),
            output_weights: Outputs::of(outputs().map(in_file_units).collect()),
            output_bias: Outputs::of(
                outputs().map(|own| own[0] * target.deviation + target.mean).collect(),
            ),
        }
    }
}
