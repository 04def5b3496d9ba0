//! The learner of linear and logistic models.

use priviot_error::{
    Code, Doubt, Error, Result,
    setting::{EPOCHS, L2, MEMORY, SOLVER},
};
use serde::{Deserialize, Serialize};

use crate::{
    Parameters, Uncertainty,
    dependence::Residuals,
    descent::{Descent, descend},
    design::Design,
    diagnose,
    evaluate::Scorer,
    gram::Recast,
    kernel::{Strip, TILE_ROWS, add_scaled},
    learner::{Goal, Learned, Learner, Needs, Problem, fewer_terms},
    linear,
    logistic::{self, Newton, Outcome},
    multinomial,
    oblivious::{larger, reveal},
    sample::Sample,
    shuffle::Shuffler,
    single_scan::{EarlyProducts, Shortcut},
    tile::Tile,
    triangle::Triangle,
};

const EXCESS_LOSS_MAX: f64 = 0.01;
const SEPARATION_PENALTY: f64 = 0.01;
/// Below this loss of precision, QR alone leaves about thirteen digits.
const REFINE_ABOVE: f64 = 300.0;

pub struct Regression {
    pub goal: Goal,
    pub solver: Solver,
    pub epochs: Option<u32>,
    pub are_rows_independent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solver {
    #[default]
    Exact,
    Sgd,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub intercept: f64,
    /// One for each term.
    pub coefficients: Vec<f64>,
}

/// Of the bare design, the intercept's first.
#[derive(Serialize, Deserialize)]
pub struct Weights(Vec<f64>);

/// A regression under way.
struct Solving<'s, 'p> {
    settings: &'s Regression,
    problem: &'s mut Problem<'p>,
    /// If the rows are independent.
    uncertainty: Option<Uncertainty>,
    /// The factor of the loss's Hessian, if there is an uncertainty.
    curvature: Option<Triangle>,
}

impl Learner for Regression {
    fn needs(&self) -> Needs {
        let is_exact = self.solver == Solver::Exact;
        Needs {
            goal: self.goal,
            // A descent takes its rows one after another.
            is_divisible: is_exact,
            takes_gaps: false,
            shortcut: match self.goal {
                Goal::Number if is_exact => Shortcut::WholeFit,
                Goal::Either if is_exact => Shortcut::WholeFitUnlessTwoClasses,
                _ => Shortcut::Factor,
            },
        }
    }

    fn fit(&self, problem: &mut Problem<'_>) -> Result<Learned> {
        check_memory(problem)?;
        Solving { settings: self, problem, uncertainty: None, curvature: None }.solve()
    }
}

impl Line {
    fn of(mut coefficients: Vec<f64>) -> Self {
        Self { intercept: coefficients.remove(0), coefficients }
    }

    pub(crate) fn scores<const ROWS: usize>(&self, terms: &[[f64; ROWS]]) -> [f64; ROWS] {
        let mut sums = [0.0; ROWS];
        terms.iter().zip(&self.coefficients).for_each(|(x, own)| add_scaled(&mut sums, *own, x));
        sums.map(|sum| self.intercept + sum)
    }
}

impl Scorer for Weights {
    const SCAN_NAME: &str = "line's scores";

    fn fits(&self, design: &Design) -> bool {
        self.0.len() == design.unknowns() && design.outputs() == 1
    }

    fn scores(&self, tile: &Tile<'_>) -> Vec<Strip> {
        vec![tile.scores(&self.0)]
    }

    fn design(&self, design: &Design) -> Design {
        design.scanned(true).0
    }
}

fn check_memory(Problem { design, limits, .. }: &Problem<'_>) -> Result<()> {
    let terms = design.features.len();
    let strips = design.unknowns() + 1;
    let bytes = 8 * (design.lanes() + 4) * strips * (strips + TILE_ROWS) + Sample::BYTES_MAX;
    if bytes > limits.memory_bytes {
        let cause =
            format!("{terms} terms need {} MiB for their sums alone", bytes.div_ceil(1 << 20));
        return Err(Code::Limit
            .error(cause, format!("raise {MEMORY} to four times that, or {}", fewer_terms())));
    }
    Ok(())
}

fn unsettled() -> Error {
    Code::NoResult.error(
        "Newton's method did not settle, so there are no coefficients to give",
        format!("look for extreme values with `priviot stats`, or pass a larger {L2}, such as 1"),
    )
}

impl Solving<'_, '_> {
    fn solve(mut self) -> Result<Learned> {
        let Problem { rows, design, early_products, penalty, dropped, warnings, .. } = self.problem;
        let early = EarlyProducts::gram(early_products, design, 0).filter(|_| design.is_large());
        let unknowns = design.unknowns();
        let early_factor =
            early.and_then(|gram| gram.factor(1..unknowns, *penalty, design.tolerance()));
        let mut factor = early_factor.map_or_else(|| design.factor(*rows, *penalty), Ok)?;
        let penalised = *penalty > 0.0;
        if !penalised {
            *dropped = diagnose::drop_determined(design, &mut factor, warnings);
        }
        let condition = diagnose::conditioning(design, &factor, penalised, warnings);
        if design.outputs() > 1 {
            return self.multinomial();
        }
        let least_squares = self.settings.solver == Solver::Exact && !design.classifies();
        let weights = match self.settings.solver {
            Solver::Exact if least_squares => linear::weights(design, &factor),
            Solver::Exact => self.newton(&factor, None)?,
            Solver::Sgd => self.descent(&factor)?,
        };

        let squares = self.known_squares(&weights);
        let Problem { rows, design, .. } = self.problem;
        let bare_weights =
            Recast::gathered_weights(&design.scanned(true).1, &weights, weights.len());
        let mut coefficients = design.in_file_units(&weights);
        coefficients[0] += design.target.mean;
        if least_squares && !penalised {
            self.uncertainty = linear::uncertainty(design, &factor);
            // The intercept loses further digits where it is a small difference of large terms.
            let cancellation = design.target.mean.abs() / coefficients[0].abs();
            if reveal(condition * larger(cancellation, 1.0) > REFINE_ABOVE) {
                linear::refine(*rows, design, &factor, &mut coefficients)?;
            }
            self.curvature = Some(factor);
        }

        let evaluation = self.problem.evaluate(Weights(bare_weights), squares)?;
        if evaluation.is_autocorrelated && !self.settings.are_rows_independent {
            self.allow_for_dependence(weights)?;
        }
        let parameters = Parameters::Linear(Line::of(coefficients));
        Ok(Learned { parameters, evaluation, uncertainty: self.uncertainty })
    }

    fn multinomial(mut self) -> Result<Learned> {
        let Problem { rows, design, base_scores, penalty, limits, .. } = self.problem;
        if self.settings.solver == Solver::Sgd {
            return Err(Code::Usage.error(
                format!("a descent tells two classes apart, and there are {}", design.outputs()),
                format!("use {}", SOLVER.to("exact")),
            ));
        }
        multinomial::check_size(design, *limits)?;
        let Some(weights) = multinomial::solve(*rows, design, base_scores, *penalty)? else {
            if *penalty > 0.0 {
                return Err(unsettled());
            }
            self.penalise_for_separation();
            return self.multinomial();
        };
        let lines =
            weights.chunks(design.unknowns()).map(|own| Line::of(design.in_file_units(own)));
        let parameters = Parameters::Lines(lines.collect());
        let evaluation = self.problem.evaluate(parameters.clone(), None)?;
        Ok(Learned { parameters, evaluation, uncertainty: None })
    }

    /// Of the residuals of the training rows and the held-out ones, if the survey's products tell.
    fn known_squares(&self, weights: &[f64]) -> Option<[f64; 2]> {
        let Problem { design, early_products, holdout_rows, .. } = &*self.problem;
        if design.classifies() || !design.is_large() || !design.partition.known_levels.is_empty() {
            return None;
        }
        let residual = [weights, &[-1.0]].concat();
        let squares =
            |role| EarlyProducts::gram(early_products, design, role)?.squared_norm(&residual);
        Some([squares(0)?, if *holdout_rows > 0.0 { squares(1)? } else { 0.0 }])
    }

    /// The standardised weights of the model that knows only the mean.
    fn start(&self) -> Vec<f64> {
        let mut start = vec![0.0; self.problem.design.unknowns()];
        start[0] = self.problem.base_scores[0];
        start
    }

    fn allow_for_dependence(&mut self, weights: Vec<f64>) -> Result<()> {
        if let (Some(_), Some(curvature)) = (&self.uncertainty, &self.curvature) {
            let residuals = Residuals { design: self.problem.design.clone(), weights };
            self.uncertainty = residuals.uncertainty(self.problem.rows, curvature)?;
            self.problem.warnings.push(diagnose::autocorrelation(self.uncertainty.as_ref()));
        }
        Ok(())
    }

    fn newton(&mut self, plain: &Triangle, near: Option<Vec<f64>>) -> Result<Vec<f64>> {
        let start = self.start();
        let Problem { ref design, penalty, total_weight, .. } = *self.problem;
        let newton = Newton { design, plain, penalty, total_weight };
        match newton.solve(self.problem.rows, &mut self.problem.sample, start, near)? {
            Outcome::Converged(weights, hessian) => {
                // Weighted rows are not so many observations.
                let has_errors = penalty == 0.0 && self.problem.design.class_weights.is_empty();
                self.uncertainty = has_errors.then(|| Uncertainty {
                    standard_errors: linear::standard_errors(&self.problem.design, &hessian, 1.0),
                    degrees_of_freedom: None,
                    lags: None,
                });
                self.curvature = Some(hessian);
                Ok(weights)
            }
            Outcome::Separable(near) => {
                self.penalise_for_separation();
                self.newton(plain, near)
            }
            Outcome::NotConverged => Err(unsettled()),
        }
    }

    fn descent(&mut self, factor: &Triangle) -> Result<Vec<f64>> {
        let epochs = self.settings.epochs.unwrap_or(self.problem.epochs(1e8, 5000.0));
        let start = self.start();
        let mut shuffler =
            Shuffler::new(&self.problem.design, self.problem.training.seed, self.problem.limits);
        let Descent { weights, separates } = descend(
            self.problem.rows,
            &self.problem.design,
            &mut shuffler,
            self.problem.penalty,
            epochs,
            start,
        )?;
        drop(shuffler);
        if separates && self.problem.penalty == 0.0 {
            self.penalise_for_separation();
            return self.descent(factor);
        }
        // A descent that slows down looks like one that has arrived. The curvature tells them apart.
        let excess = match self.problem.design.classifies() {
            true => logistic::excess_loss(
                self.problem.rows,
                &self.problem.design,
                &weights,
                self.problem.penalty,
            )?,
            false => linear::excess_loss(&self.problem.design, factor, &weights),
        };
        if !reveal(excess <= EXCESS_LOSS_MAX) {
            let cause = "the descent ended more than 1% above the lowest loss";
            // Whoever sets the epochs may mean to stop early.
            if self.settings.epochs.is_none() {
                let hint = format!(
                    "use {}, or pass {EPOCHS} to take what that many reach",
                    SOLVER.to("exact")
                );
                return Err(Code::NoResult.error(cause, hint));
            }
            let message = format!("{cause}; raise {EPOCHS}, or use {}", SOLVER.to("exact"));
            self.problem.warnings.push(Doubt::NotConverged.warning(message));
        }
        Ok(weights)
    }

    fn penalise_for_separation(&mut self) {
        self.problem.penalty = SEPARATION_PENALTY;
        let message = format!(
            "the features separate some or all rows of one class from the other, so the best \
             coefficients are infinite; these are for {}, and their sizes mean \
             little. Check whether a feature gives the target away",
            L2.to(SEPARATION_PENALTY)
        );
        self.problem.warnings.push(Doubt::Separation.warning(message));
    }
}
