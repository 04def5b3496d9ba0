//! What a model of any kind has learned, in the file's units.

use serde::{Deserialize, Serialize};

use crate::{
    Forest, Line, Network, classes::CLASSES_MAX, design::Design, evaluate::Scorer, kernel::Strip,
    tile::Tile,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parameters {
    Linear(Line),
    /// One for each of more than two classes.
    Lines(Vec<Line>),
    Network(Network),
    Forest(Forest),
}

impl Parameters {
    /// A model has one score: its prediction, or the log odds of the positive class. With more than
    /// two classes it has one for each, and their softmax gives the probabilities.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Linear(_) => 1,
            Self::Lines(lines) => lines.len(),
            Self::Network(network) => network.output_bias.all().len(),
            Self::Forest(forest) => forest.base.len(),
        }
    }

    /// Whether it can score rows of so many terms. A model's file may hold anything.
    pub fn fits(&self, terms: usize) -> bool {
        (1..=CLASSES_MAX).contains(&self.outputs())
            && match self {
                Self::Linear(line) => line.coefficients.len() == terms,
                Self::Lines(lines) => lines.iter().all(|line| line.coefficients.len() == terms),
                Self::Network(network) => network.fits(terms),
                Self::Forest(forest) => forest.fits(terms),
            }
    }

    /// Whether it scores a row that misses a value, or has an unknown level.
    pub fn takes_gaps(&self) -> bool {
        matches!(self, Self::Forest(_))
    }

    /// Each output for so many rows. No branch or address depends on their values.
    pub fn scores<const ROWS: usize>(&self, terms: &[[f64; ROWS]]) -> Vec<[f64; ROWS]> {
        match self {
            Self::Linear(line) => vec![line.scores(terms)],
            Self::Lines(lines) => lines.iter().map(|line| line.scores(terms)).collect(),
            Self::Network(network) => network.scores(terms),
            Self::Forest(forest) => forest.scores(terms),
        }
    }

    /// From a regression of the change since a term, to that term plus a share of the change.
    pub(crate) fn anchor(&mut self, term: usize, share: f64) {
        match self {
            Self::Linear(line) => {
                line.intercept *= share;
                line.coefficients.iter_mut().for_each(|own| *own *= share);
                line.coefficients.resize(line.coefficients.len().max(term + 1), 0.0);
                line.coefficients[term] += 1.0;
            }
            Self::Lines(_) => unreachable!("a change is a number"),
            Self::Network(network) => network.anchor(term, share),
            Self::Forest(forest) => forest.anchor(term, share),
        }
    }
}

impl Scorer for Parameters {
    const SCAN_NAME: &str = "model's scores";

    fn fits(&self, design: &Design) -> bool {
        !design.is_bare && self.fits(design.features.len()) && self.outputs() == design.outputs()
    }

    fn scores(&self, tile: &Tile<'_>) -> Vec<Strip> {
        let target = &tile.design.target;
        let mut scores = self.scores(tile.terms());
        for score in scores.as_flattened_mut() {
            *score = (*score - target.mean) / target.deviation;
        }
        scores
    }

    fn design(&self, design: &Design) -> Design {
        let mut raw = design.clone();
        for feature in &mut raw.features {
            feature.mean = 0.0;
            feature.deviation = 1.0;
        }
        raw
    }
}
