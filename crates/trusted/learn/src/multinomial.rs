//! Logistic regression of more than two classes, by Newton's method. Each step is one scan.

use priviot_error::{
    Code, Result,
    setting::{MEMORY, MODEL},
};
use serde::{Deserialize, Serialize};

use crate::{
    Limits, Rows,
    design::{Design, TERMS_MAX},
    kernel::{add_scaled, dot},
    learner::fewer_terms,
    loss::{product, row_weights, softmax},
    oblivious::{all, reveal},
    processor::vectorized,
    scan::Scan,
    tile::Tile,
    triangle::Triangle,
};

const SCANS_MAX: usize = 200;
/// A step must gain this share of what the slope promises, or it is halved.
const GAIN_SHARE_MIN: f64 = 0.25;
/// The steps end once one promises less than this.
const GAIN_MIN: f64 = 1e-10;
/// A step that is still longer then would go on for ever, since some classes are separable.
const LAST_STEP_MAX: f64 = 1e-2;

#[derive(Serialize, Deserialize)]
pub struct Probing {
    design: Design,
    /// Standardised, class after class.
    weights: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Probe {
    loss: f64,
    /// Downhill.
    gradient: Vec<f64>,
    /// By row. Only the upper half of each block of two classes is gathered.
    hessian: Vec<f64>,
}

pub fn check_size(design: &Design, limits: Limits) -> Result<()> {
    let size = design.outputs() * design.unknowns();
    let bytes = 8 * (design.lanes() + 2) * size * size;
    let cause = format!("{} classes make {size} coefficients", design.outputs());
    let remedy = format!("use {}, or {}", MODEL.to("trees"), fewer_terms());
    if size > TERMS_MAX {
        return Err(Code::Limit.error(format!("{cause}; the limit is {TERMS_MAX}"), remedy));
    }
    if bytes > limits.memory_bytes {
        let cause = format!("{cause}, which need {} MiB for their sums", bytes.div_ceil(1 << 20));
        return Err(
            Code::Limit.error(cause, format!("raise {MEMORY} to four times that, {remedy}"))
        );
    }
    Ok(())
}

/// The standardised weights, class after class, or None if they do not settle. Each decision on
/// the way is revealed.
pub fn solve(
    rows: &mut dyn Rows,
    design: &Design,
    base_scores: &[f64],
    penalty: f64,
) -> Result<Option<Vec<f64>>> {
    let unknowns = design.unknowns();
    let mut best = vec![0.0; base_scores.len() * unknowns];
    best.iter_mut().step_by(unknowns).zip(base_scores).for_each(|(own, base)| *own = *base);
    let mut best_loss = f64::MAX / 2.0;
    let mut step = vec![0.0; best.len()];
    let mut promised_gain = 0.0;
    for _ in 0..SCANS_MAX {
        let mut probing = Probing { design: design.clone(), weights: best.clone() };
        add_scaled(&mut probing.weights, 1.0, &step);
        let mut probe = probing.over(rows)?;
        probe.penalise(&probing.weights, unknowns, penalty);
        // Near the optimum the gain is below the rounding of the loss.
        if !reveal(probe.loss < best_loss * (1.0 + 1e-12) - GAIN_SHARE_MIN * promised_gain) {
            step.iter_mut().for_each(|part| *part /= 2.0);
            promised_gain /= 2.0;
            continue;
        }
        best = probing.weights;
        best_loss = probe.loss;
        let factor = factor(probe.hessian, best.len(), unknowns);
        let half_step = factor.solve_transposed(probe.gradient);
        promised_gain = dot(&half_step, &half_step);
        step = factor.solve(half_step);
        if !reveal(promised_gain > GAIN_MIN) {
            add_scaled(&mut best, 1.0, &step);
            let has_settled = reveal(all(step.iter().map(|part| part.abs() < LAST_STEP_MAX)));
            return Ok(has_settled.then_some(best));
        }
    }
    Ok(None)
}

fn factor(mut hessian: Vec<f64>, size: usize, unknowns: usize) -> Triangle {
    for (row, column) in (0..size).flat_map(|row| (row..size).map(move |column| (row, column))) {
        let own = row % unknowns;
        let other = column % unknowns;
        if own > other {
            hessian[row * size + column] =
                hessian[(row - own + other) * size + column - other + own];
        }
        // Adding one number to a term's weight in every class changes nothing. This keeps their sum.
        hessian[row * size + column] += f64::from(own == other);
    }
    Triangle::from_products(size, hessian)
}

impl Scan for Probing {
    const NAME: &str = "probe of classes";
    type Sums = Probe;

    fn fits(&self, columns: usize) -> bool {
        self.design.fits(columns)
            && !self.design.is_bare
            && self.weights.len() == self.design.outputs() * self.design.unknowns()
            && self.weights.len() <= TERMS_MAX
    }

    fn could_give(&self, probe: &Probe) -> bool {
        let size = self.weights.len();
        probe.gradient.len() == size && probe.hessian.len() == size * size
    }

    fn run(&self, rows: &mut dyn Rows) -> Result<Probe> {
        let size = self.weights.len();
        let start =
            || Probe { loss: 0.0, gradient: vec![0.0; size], hessian: vec![0.0; size * size] };
        self.design.accumulate(rows, start, |probe, tile, _| probe.add(self, tile), Probe::merge)
    }

    fn merge(&self, total: &mut Probe, later: Probe) -> Result<()> {
        total.merge(later);
        Ok(())
    }
}

impl Probe {
    fn add(&mut self, Probing { design, weights }: &Probing, tile: &Tile<'_>) {
        let unknowns = design.unknowns();
        let strips = &tile.strips()[..unknowns];
        let scores = Vec::from_iter(weights.chunks(unknowns).map(|own| tile.scores(own)));
        let softmax = softmax(&scores, tile.target());
        let counts = vectorized!(row_weights(design, tile.strips()));
        self.loss += vectorized!(dot(&softmax.losses, &counts));
        for (class, shares) in softmax.probabilities.iter().enumerate() {
            let residuals = vectorized!(softmax.residuals(class, tile.target(), &counts));
            tile.add_products_with(&residuals, &mut self.gradient[class * unknowns..]);
            vectorized!(for other in class..scores.len() {
                let mut curvatures = softmax.probabilities[other];
                curvatures.iter_mut().for_each(|own| *own = f64::from(other == class) - *own);
                let curvatures = product(&product(&curvatures, shares), &counts);
                for (term, strip) in strips.iter().enumerate() {
                    let weighted = product(&curvatures, strip);
                    let first = (class * unknowns + term) * weights.len() + other * unknowns + term;
                    for (sum, later) in self.hessian[first..].iter_mut().zip(&strips[term..]) {
                        *sum += dot(&weighted, later);
                    }
                }
            });
        }
    }

    fn merge(&mut self, other: Self) {
        self.loss += other.loss;
        add_scaled(&mut self.gradient, 1.0, &other.gradient);
        add_scaled(&mut self.hessian, 1.0, &other.hessian);
    }

    /// Of all weights but the intercepts.
    fn penalise(&mut self, weights: &[f64], unknowns: usize, penalty: f64) {
        for (place, weight) in weights.iter().enumerate().filter(|(place, _)| place % unknowns > 0)
        {
            self.loss += penalty / 2.0 * weight * weight;
            self.gradient[place] -= penalty * weight;
            self.hessian[place * (weights.len() + 1)] += penalty;
        }
    }
}
