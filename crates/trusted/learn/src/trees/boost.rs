//! Rounds of boosting: each fits a tree to the loss's derivatives, for each of the model's outputs.

use rayon::prelude::*;

use super::{
    Forest, Tree,
    bins::{Binned, Binning, FOLDS, Segment},
    grow::{Grower, Grown},
    histogram::{Sums, UNITS_MAX, packed},
    search::Rules,
};
use crate::{
    design::Design,
    kernel::{exp, ln, logit, round},
    oblivious::larger,
    processor::vectorized,
};

/// In turns of 2³². Its multiples spread evenly.
const GOLDEN_RATIO: u32 = 0x9E37_79B1;
const ROOT_OF_TWO: u32 = 0x6A09_E667;
const LEAF_ROWS_MIN: f64 = 20.0;
/// In log odds, before the learning rate. Newton's step for a rare class would else be thousands.
const CLASS_STEP_MAX: f64 = 20.0;

pub struct Task<'a> {
    pub binned: &'a Binned,
    pub design: &'a Design,
    pub base_scores: Vec<f64>,
    pub leaves: usize,
    pub rate: f64,
    pub penalty: f64,
}

pub struct Booster<'a> {
    task: &'a Task<'a>,
    /// Its rows only validate.
    fold: Option<u8>,
    grower: Grower<'a>,
    /// For each segment.
    scored: Vec<Scored>,
    trees: Vec<Tree>,
}

/// Of the rows of a segment.
struct Scored {
    /// For each output.
    scores: Vec<Vec<f32>>,
    weights: Vec<f32>,
    /// With more than two classes, the logarithm of what turns their scores into probabilities.
    normalisers: Vec<f32>,
    /// Of its first row. It differs from tree to tree.
    phase: u32,
}

impl Task<'_> {
    fn weight(&self, target: f32) -> f64 {
        self.design.class_weights.get(target as usize).copied().unwrap_or(1.0)
    }
}

impl<'a> Booster<'a> {
    pub fn bytes(binning: &Binning, design: &Design, leaves: usize) -> usize {
        let bins: usize = binning.inputs.iter().map(|input| input.bins()).sum();
        let threads = rayon::current_num_threads();
        let histograms = (leaves + threads) * bins * size_of::<Sums>();
        let of_rows = (design.rows as usize).saturating_mul(18 + 4 * design.outputs());
        of_rows + histograms + threads * binning.inputs.len() * size_of::<[i64; 256]>()
    }

    pub fn new(task: &'a Task<'a>, fold: Option<u8>) -> Self {
        let mut earlier_rows = 0;
        let start = |segment: &Segment| {
            let weight = |(target, own): (&f32, &u8)| {
                if fold == Some(*own) { 0.0 } else { task.weight(*target) as f32 }
            };
            let base = |score: &f64| vec![*score as f32; segment.rows()];
            let mut scored = Scored {
                scores: task.base_scores.iter().map(base).collect(),
                weights: segment.targets.iter().zip(&segment.folds).map(weight).collect(),
                normalisers: Vec::new(),
                phase: (earlier_rows as u32).wrapping_mul(GOLDEN_RATIO),
            };
            earlier_rows += segment.rows();
            scored.normalise();
            scored
        };
        let training_share = if fold.is_some() { 1.0 - 1.0 / f64::from(FOLDS) } else { 1.0 };
        Self {
            task,
            fold,
            grower: Grower::new(task.binned, training_share),
            scored: task.binned.segments.iter().map(start).collect(),
            trees: Vec::new(),
        }
    }

    /// Returns whether any tree has grown.
    pub fn round(&mut self) -> bool {
        // On one of the pool's threads, so that no step waits for another to wake.
        rayon::scope(|_| {
            let mut has_grown = false;
            for output in 0..self.task.base_scores.len() {
                let rules = self.rules();
                self.differentiate(output, &rules);
                let grown = self.grower.grow(&rules, self.task.leaves);
                if !grown.branches.is_empty() {
                    self.add(output, grown);
                    has_grown = true;
                }
            }
            self.scored.par_iter_mut().for_each(Scored::normalise);
            has_grown
        })
    }

    fn rules(&self) -> Rules {
        let Task { design, binned, penalty, .. } = *self.task;
        let heaviest = design.class_weights.iter().copied().reduce(f64::max).unwrap_or(1.0);
        let largest_error = |(scored, segment): (&Scored, &Segment)| {
            let errors = scored.scores[0].iter().zip(&segment.targets).map(|(a, b)| (a - b).abs());
            // Their bits are in the same order, and integers compare in vectors.
            vectorized!(errors.map(f32::to_bits).fold(f32::MIN_POSITIVE.to_bits(), u32::max))
        };
        let (gradient_max, hessian_max, step_max) = if design.classifies() {
            (heaviest, heaviest / 2.0, CLASS_STEP_MAX)
        } else {
            let largest = self.scored.par_iter().zip(&binned.segments).map(largest_error).max();
            (largest.map_or(1.0, f32::from_bits).into(), 1.0, f64::MAX)
        };
        Rules {
            gradient_unit: gradient_max / UNITS_MAX,
            hessian_unit: hessian_max / UNITS_MAX,
            penalty,
            step_max,
            leaf_rows_min: (design.rows / 10.0).floor().clamp(1.0, LEAF_ROWS_MIN),
        }
    }

    fn differentiate(&mut self, output: usize, rules: &Rules) {
        let classes = self.task.design.classes().map(<[f64]>::len);
        self.grower.parts.par_iter_mut().zip(&mut self.scored).for_each(|(part, scored)| {
            scored.phase = scored.phase.wrapping_add(ROOT_OF_TWO);
            let rows = part.segment.rows();
            let scores = &scored.scores[output][..rows];
            let targets = &part.segment.targets[..rows];
            let out = &mut part.derivatives[..rows];
            vectorized!(match classes {
                None => scored.pack(rules, out, |row| [(targets[row] - scores[row]).into(), 1.0]),
                Some(2) => scored.pack(rules, out, |row| {
                    let logit = logit(scores[row].into(), targets[row].into());
                    [logit.residual, logit.variance]
                }),
                Some(classes) => {
                    // Friedman's factor, since each class takes its step as if the others took none.
                    let caution = classes as f64 / (classes as f64 - 1.0);
                    let normalisers = &scored.normalisers[..rows];
                    scored.pack(rules, out, |row| {
                        let share = exp(larger((scores[row] - normalisers[row]).into(), -300.0));
                        let truth = f64::from(targets[row] == output as f32);
                        [truth - share, larger(caution * share * (1.0 - share), 0.0)]
                    });
                }
            });
        });
    }

    fn add(&mut self, output: usize, Grown { branches, steps }: Grown) {
        let rate = self.task.rate;
        self.scored.par_iter_mut().zip(&self.grower.parts).for_each(|(scored, part)| {
            let scores = &mut scored.scores[output];
            for (leaf, step) in steps.iter().enumerate() {
                let change = (rate * step) as f32;
                part.rows_of(leaf).iter().for_each(|row| scores[usize::from(*row)] += change);
            }
        });
        if self.fold.is_none() {
            let mut tree = Tree { output, branches };
            tree.scale(rate * self.task.design.target.deviation);
            self.trees.push(tree);
        }
    }

    pub fn validation_loss(&self) -> f64 {
        let classes = self.task.design.classes().map(<[f64]>::len);
        let of_segment = |(scored, segment): (&Scored, &Segment)| {
            let loss = |row: usize| {
                let target = segment.targets[row];
                let score = |output: usize| scored.scores.get(output).map_or(0.0, |own| own[row]);
                let loss = match classes {
                    None => f64::from(target - score(0)).powi(2),
                    Some(2) => logit(score(0).into(), target.into()).loss,
                    // Brier's score. The log loss turns up with a few confident mistakes, long before
                    // the rare classes are learned.
                    Some(classes) => {
                        let error = |class: usize| {
                            let share = f64::from(score(class) - scored.normalisers[row]).exp();
                            share - f64::from(class == target as usize)
                        };
                        (0..classes).map(|class| error(class).powi(2)).sum()
                    }
                };
                loss * self.task.weight(target)
            };
            let rows = (0..segment.rows()).filter(|&row| self.fold == Some(segment.folds[row]));
            rows.map(loss).sum::<f64>()
        };
        let each = self.scored.par_iter().zip(&self.task.binned.segments).map(of_segment);
        each.collect::<Vec<_>>().iter().sum()
    }

    pub fn forest(self) -> Forest {
        let target = &self.task.design.target;
        let base = self.task.base_scores.iter().map(|own| own * target.deviation + target.mean);
        Forest { base: base.collect(), anchor: None, trees: self.trees }
    }
}

impl Scored {
    /// Rounds each row's gradient and Hessian to whole units, up or down as its phase decides.
    /// So many that are below one unit still add up to the right sum.
    #[inline(always)]
    fn pack(&self, rules: &Rules, out: &mut [i64], derivatives: impl Fn(usize) -> [f64; 2]) {
        let gradient_scale = 1.0 / rules.gradient_unit;
        let hessian_scale = 1.0 / rules.hessian_unit;
        let weights = &self.weights[..out.len()];
        for (row, out) in out.iter_mut().enumerate() {
            let [gradient, hessian] = derivatives(row);
            let gradient = gradient * f64::from(weights[row]) * gradient_scale;
            let hessian = hessian * f64::from(weights[row]) * hessian_scale;
            let noise = (row as u32).wrapping_mul(GOLDEN_RATIO).wrapping_add(self.phase) as i32;
            let dither = f64::from(noise) / 2_f64.powi(32);
            *out = packed(whole(gradient + dither), whole(hessian + dither));
        }
    }

    fn normalise(&mut self) {
        let [first, _, ..] = &self.scores[..] else { return };
        let mut highest = first.clone();
        let mut totals = vec![0.0; first.len()];
        vectorized!({
            for scores in &self.scores {
                highest.iter_mut().zip(scores).for_each(|(own, score)| *own = own.max(*score));
            }
            for scores in &self.scores {
                for ((total, score), highest) in totals.iter_mut().zip(scores).zip(&highest) {
                    *total += exp(larger((score - highest).into(), -300.0));
                }
            }
            highest.iter_mut().zip(&totals).for_each(|(own, total)| *own += ln(*total) as f32);
        });
        self.normalisers = highest;
    }
}

#[inline(always)]
fn whole(number: f64) -> i32 {
    round(number) as i32
}
