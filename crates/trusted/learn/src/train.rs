//! A training from start to end: survey the rows, choose the model, solve, and score.

use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{
        DEVICE, EPOCHS, EXCLUDE, FEATURES, FROM, L2, MEMORY, MODEL, SOLVER, TARGET, TO, UNITS,
        WHERE,
    },
};
use serde::{Deserialize, Serialize};

use crate::{
    Class, Column, ColumnKind, Fit, Limits, ModelKind, Parameters, Rows, Split, Uncertainty,
    block::LANES,
    dependence::Regression,
    descent::{Descent, descend},
    design::{self, Design, Feature},
    diagnose,
    evaluate::{Evaluation, Evaluator, Model},
    kernel::TILE_ROWS,
    linear,
    logistic::{self, Newton, Outcome},
    perceptron::Perceptron,
    sample::Sample,
    scan::Scan,
    shuffle::Shuffler,
    single_scan::EarlyProducts,
    split::Partition,
    survey::{Survey, Surveyed, Surveying},
    triangle::Triangle,
};

pub const TERMS_MAX: usize = 2_000;
pub(crate) const UNITS_MAX: u32 = 1_024;
const EPOCHS_MAX: u32 = 100_000;
const EXCESS_LOSS_MAX: f64 = 0.01;
const SEPARATION_PENALTY: f64 = 0.01;
/// Below this loss of precision, QR alone leaves about thirteen digits.
const REFINE_ABOVE: f64 = 300.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Solver {
    #[default]
    Exact,
    Sgd,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Training {
    /// Logistic for a target with two values, else linear, unless set.
    pub model: Option<ModelKind>,
    pub solver: Solver,
    pub l2: f64,
    pub split: Split,
    pub seed: u64,
    /// Scans of a descent or a perceptron. The default falls as the rows grow.
    pub epochs: Option<u32>,
    /// Hidden units of a perceptron; 100 unless set.
    pub units: Option<u32>,
    pub plots: bool,
    /// The rows' order means nothing, as in a sorted table, so their residuals are not checked.
    #[serde(default)]
    pub are_rows_independent: bool,
}

/// A training under way.
struct Trainer<'a> {
    rows: &'a mut dyn Rows,
    training: &'a Training,
    limits: Limits,
    design: Design,
    /// The standardised weights of the model that knows only the mean.
    start: Vec<f64>,
    sample: Sample,
    /// Without the penalty, if the survey's scan gave it.
    early_factor: Option<Triangle>,
    /// The sum of the squared residuals, if that factor gave it.
    squares: Option<f64>,
    penalty: f64,
    dropped: Vec<String>,
    /// If the rows are independent.
    uncertainty: Option<Uncertainty>,
    /// The factor of the loss's Hessian, if there is an uncertainty.
    curvature: Option<Triangle>,
    warnings: Vec<Warning>,
}

/// `columns` describes the first columns of the blocks: the target, then the features.
pub fn train(
    rows: &mut dyn Rows,
    columns: &[Column],
    training: &Training,
    limits: Limits,
) -> Result<Fit> {
    training.check(limits)?;
    let Some(target) = columns.first() else {
        return Err(Code::Usage.error("a training needs a target", format!("pass {TARGET}")));
    };
    let mut warnings = Vec::new();
    let partition = Partition::new(
        rows,
        (&training.split, training.seed),
        columns.len(),
        limits,
        &mut warnings,
    )?;
    let surveying = Surveying {
        columns: columns.into(),
        partition: partition.clone(),
        training: training.clone(),
        limits,
        shards: rows.shards().map_or(1, |shards| shards.count()),
    };
    let Surveyed { survey, sample, early_products } = surveying.over(rows)?;
    check_rows(&survey, &partition.split)?;
    diagnose::suspect_columns(columns, &survey, &mut warnings);

    let (kind, classes) = choose_model(target, &survey, training.model)?;
    let moments = &survey.columns[0].moments;
    let design = Design {
        partition,
        features: design::features(columns, &survey)?,
        target: match classes {
            Some([_, positive]) => Feature::label(&target.name, positive),
            None => Feature::number(0, &target.name, moments)?,
        },
        rows: survey.counts.training,
    };
    check_size(&design, kind, limits, &mut warnings)?;
    let mut start = vec![0.0; design.unknowns()];
    if let Some([negative, positive]) = classes {
        start[0] = ((moments.mean - negative) / (positive - moments.mean)).ln();
    }
    let penalty = training.l2;
    let dropped = Vec::new();
    let early_factor = EarlyProducts::factor(early_products, &design);
    let mut trainer = Trainer {
        rows,
        training,
        limits,
        design,
        start,
        sample,
        early_factor,
        squares: None,
        penalty,
        dropped,
        uncertainty: None,
        curvature: None,
        warnings,
    };
    let (parameters, model) =
        if kind == ModelKind::Mlp { trainer.perceptron()? } else { trainer.regression()? };

    let Trainer {
        rows,
        mut sample,
        squares,
        design,
        penalty,
        dropped,
        mut uncertainty,
        curvature,
        mut warnings,
        ..
    } = trainer;
    let counts = survey.counts;
    let evaluator = Evaluator {
        design: design.clone(),
        model,
        classes,
        counts: [counts.training, counts.holdout],
        plots: training.plots,
        limits,
    };
    let Evaluation { training: scores, holdout, is_autocorrelated } = match squares {
        Some(squares) => evaluator.evaluate_on_sample(&mut sample, squares, &mut warnings)?,
        None => evaluator.evaluate(rows, &mut warnings)?,
    };
    if scores.metrics.rmse.or(scores.metrics.log_loss).is_none() {
        return Err(Code::NoResult.error(
            "the fit overflowed",
            format!("look for extreme values with `priviot stats`, or pass {L2}"),
        ));
    }
    if let (Model::Linear(weights), Some(curvature)) = (&evaluator.model, &curvature)
        && is_autocorrelated
        && !training.are_rows_independent
        && uncertainty.is_some()
    {
        let regression = Regression { design: design.clone(), weights: weights.clone() };
        uncertainty = regression.uncertainty(rows, curvature)?;
        warnings.push(diagnose::autocorrelation(uncertainty.as_ref()));
    }
    Ok(Fit {
        kind,
        target: target.name.clone(),
        target_unit: target.unit.clone(),
        classes: classes.map(|classes| classes.map(|value| class(target, value))),
        inputs: inputs(columns, &survey, &design),
        terms: design.features.iter().map(|feature| feature.term.clone()).collect(),
        deviations: design.features.iter().map(|feature| feature.deviation).collect(),
        dropped,
        parameters,
        uncertainty,
        l2: penalty,
        rows_missing: (counts.kept - counts.training - counts.holdout) as u64,
        training: scores,
        split: design.partition.split,
        holdout,
        warnings,
    })
}

impl Training {
    /// Whether shards of the rows can be scanned apart. A descent takes its rows one after another.
    pub fn is_divisible(&self) -> bool {
        self.solver == Solver::Exact
            && self.model != Some(ModelKind::Mlp)
            && !matches!(self.split, Split::Sample(_))
    }

    /// Refuses settings that no rows could satisfy.
    pub fn check(&self, limits: Limits) -> Result<()> {
        if !(0.0..=1e100).contains(&self.l2) {
            return Err(Code::Usage.error(
                format!("{L2} is a number from 0 to 1e100"),
                format!("try {}", L2.to("1")),
            ));
        }
        if self.units.is_some_and(|units| !(1..=UNITS_MAX).contains(&units)) {
            return Err(Code::Usage.error(format!("{UNITS} is from 1 to {UNITS_MAX}"), "try 100"));
        }
        if self.epochs.is_some_and(|epochs| !(1..=EPOCHS_MAX).contains(&epochs)) {
            return Err(Code::Usage.error(format!("{EPOCHS} is from 1 to {EPOCHS_MAX}"), "try 200"));
        }
        if self.model == Some(ModelKind::Mlp) || self.solver == Solver::Sgd {
            limits.refuse_if_oblivious(
                "shuffling the used rows",
                "use an exact linear or logistic fit",
            )?;
        }
        Ok(())
    }
}

fn check_rows(survey: &Survey, split: &Split) -> Result<()> {
    let counts = survey.counts;
    let (cause, hint): (String, _) = if counts.kept == 0.0 {
        (
            "no row matches the query".into(),
            format!("widen {FROM}, {TO}, {DEVICE} or {WHERE}, or import readings first"),
        )
    } else if counts.training + counts.holdout == 0.0 {
        let cause = format!("each of the {} rows misses a used value", counts.kept);
        (
            cause,
            format!(
                "`priviot stats` shows which fields are missing; leave those out with {EXCLUDE}"
            ),
        )
    } else if counts.training == 0.0 {
        ("every complete row is held out".into(), "hold out less".into())
    } else if counts.holdout == 0.0 && *split != Split::None {
        (
            "no complete row is held out".into(),
            "hold out more, or check the fields of the test stream".into(),
        )
    } else {
        return Ok(());
    };
    Err(Code::NoResult.error(cause, hint))
}

/// The model, and a classifier's two values of the target.
fn choose_model(
    target: &Column,
    survey: &Survey,
    asked: Option<ModelKind>,
) -> Result<(ModelKind, Option<[f64; 2]>)> {
    let name = &target.name;
    let moments = &survey.columns[0].moments;
    let is_category = matches!(target.kind, ColumnKind::Category(_));
    let refuse = |cause: String, hint: &str| Err(Code::NoResult.error(cause, hint));
    match (asked, survey.two_target_values()) {
        _ if moments.min == moments.max => refuse(
            format!(
                "{name:?} has one value in all {} training rows, so there is nothing to learn",
                moments.count
            ),
            "choose another target, or more rows",
        ),
        (_, None) if is_category => refuse(
            format!(
                "{name:?} is a category with more than two values, and a classifier tells two apart"
            ),
            &keep_two_levels(target, survey, asked),
        ),
        (Some(ModelKind::Linear), _) if is_category => refuse(
            format!("{name:?} is a category, not a number"),
            &format!("use {}", MODEL.to("logistic")),
        ),
        (Some(ModelKind::Linear), _) => Ok((ModelKind::Linear, None)),
        (_, Some(classes)) => Ok((asked.unwrap_or(ModelKind::Logistic), Some(classes))),
        (Some(ModelKind::Logistic), None) => refuse(
            format!("{name:?} has more than two values, and a classifier tells two apart"),
            &format!("use {}, or keep two of them with {WHERE}", MODEL.to("linear")),
        ),
        (_, None) => Ok((asked.unwrap_or(ModelKind::Linear), None)),
    }
}

/// The remedy for a target with many levels, with its two commonest as an example.
fn keep_two_levels(target: &Column, survey: &Survey, asked: Option<ModelKind>) -> String {
    let names = if let ColumnKind::Category(levels) = &target.kind { &levels[..] } else { &[] };
    let mut levels = Vec::from_iter(names.iter().zip(&survey.columns[0].training_levels));
    levels.sort_by(|a, b| b.1.total_cmp(a.1));
    let is_quotable = |text: &String| !text.contains(['\'', '"', '`', '$', '\\', '!']);
    let example = match levels[..] {
        [(first, _), (second, _), ..]
            if [&target.name, first, second].into_iter().all(is_quotable) =>
        {
            format!(" \"'{}' in ('{first}', '{second}')\"", target.name)
        }
        _ => String::new(),
    };
    let model = if asked == Some(ModelKind::Linear) {
        format!("use {}, and ", MODEL.to("logistic"))
    } else {
        String::new()
    };
    format!("{model}keep two of them with {WHERE}{example}")
}

fn check_size(
    design: &Design,
    kind: ModelKind,
    limits: Limits,
    warnings: &mut Vec<Warning>,
) -> Result<()> {
    let terms = design.features.len();
    let strips = design.unknowns() + 1;
    let hint =
        format!("leave out categories with many levels ({EXCLUDE}), or choose fewer {FEATURES}");
    if terms > TERMS_MAX {
        return Err(Code::Limit
            .error(format!("the model has {terms} terms; the limit is {TERMS_MAX}"), hint));
    }
    let bytes = 8 * (LANES + 3) * strips * (strips + TILE_ROWS) + Sample::BYTES_MAX;
    if kind != ModelKind::Mlp && bytes > limits.memory_bytes {
        let cause =
            format!("{terms} terms need {} MiB for their sums alone", bytes.div_ceil(1 << 20));
        return Err(
            Code::Limit.error(cause, format!("raise {MEMORY} to four times that, or {hint}"))
        );
    }
    if design.rows <= design.unknowns() as f64 {
        let message = format!(
            "{} rows cannot pin down {} coefficients, so a good fit proves nothing; gather more rows, or use fewer features",
            design.rows,
            design.unknowns()
        );
        warnings.push(Doubt::FewRows.warning(message));
    }
    Ok(())
}

fn class(target: &Column, value: f64) -> Class {
    match &target.kind {
        ColumnKind::Category(levels) => Class::Level(levels[value as usize].clone()),
        ColumnKind::Bool => Class::Bool(value != 0.0),
        _ => Class::Number(value),
    }
}

fn inputs(columns: &[Column], survey: &Survey, design: &Design) -> Vec<Column> {
    let mut read: Vec<usize> = design.features.iter().map(|feature| feature.column).collect();
    read.dedup();
    let input = |index: usize| {
        let mut input = columns[index].clone();
        if let ColumnKind::Category(levels) = &mut input.kind {
            let mut counts = survey.columns[index].training_levels.iter();
            levels.retain(|_| counts.next().is_some_and(|&count| count > 0.0));
        }
        input
    };
    read.into_iter().map(input).collect()
}

impl Trainer<'_> {
    /// About `rows_seen` rows in all, within sensible numbers of scans.
    fn epochs(&self, rows_seen: f64, most: f64) -> u32 {
        self.training.epochs.unwrap_or((rows_seen / self.design.rows).clamp(20.0, most) as u32)
    }

    fn perceptron(&mut self) -> Result<(Parameters, Model)> {
        let units = self.training.units.unwrap_or(100) as usize;
        let seed = self.training.seed;
        let schedule = (self.penalty, self.epochs(2e6, 200.0));
        let mut perceptron = Perceptron::new(&self.design, units, seed, self.start[0]);
        let mut shuffler = Shuffler::new(&self.design, seed, self.limits);
        perceptron.train(self.rows, &self.design, &mut shuffler, schedule)?;
        let network = perceptron.network(&self.design);
        Ok((Parameters::Network(network), Model::Network(perceptron)))
    }

    fn regression(&mut self) -> Result<(Parameters, Model)> {
        let mut factor = match self.early_factor.clone() {
            Some(mut factor) => {
                factor.penalise(1..self.design.unknowns(), self.penalty);
                factor
            }
            None => self.design.factor(self.rows, self.penalty)?,
        };
        let penalised = self.penalty > 0.0;
        if !penalised {
            self.dropped =
                diagnose::drop_determined(&mut self.design, &mut factor, &mut self.warnings);
            self.start.truncate(self.design.unknowns());
        }
        let condition =
            diagnose::conditioning(&self.design, &factor, penalised, &mut self.warnings);
        let least_squares =
            self.training.solver == Solver::Exact && self.design.target.level.is_none();
        let weights = match self.training.solver {
            Solver::Exact if least_squares => linear::weights(&self.design, &factor),
            Solver::Exact => self.newton(&factor)?,
            Solver::Sgd => self.descent(&factor)?,
        };
        let early_factor = self.early_factor.take().filter(|_| self.dropped.is_empty());
        self.squares =
            early_factor.map(|factor| factor.squared_norm(&[&weights[..], &[-1.0]].concat()));
        let mut coefficients = self.design.in_file_units(&weights);
        coefficients[0] += self.design.target.mean;
        if least_squares && !penalised {
            self.uncertainty = linear::uncertainty(&self.design, &factor);
            self.curvature = Some(factor.clone());
            // The intercept loses further digits where it is a small difference of large terms.
            let cancellation = self.design.target.mean.abs() / coefficients[0].abs();
            if condition * cancellation.max(1.0) > REFINE_ABOVE {
                linear::refine(self.rows, &self.design, &factor, &mut coefficients)?;
            }
        }
        let intercept = coefficients.remove(0);
        Ok((Parameters::Linear { intercept, coefficients }, Model::Linear(weights)))
    }

    fn newton(&mut self, plain: &Triangle) -> Result<Vec<f64>> {
        let newton = Newton { design: &self.design, plain, penalty: self.penalty };
        match newton.solve(self.rows, &mut self.sample, self.start.clone())? {
            Outcome::Converged(weights, hessian) => {
                self.uncertainty = (self.penalty == 0.0).then(|| Uncertainty {
                    standard_errors: linear::standard_errors(&self.design, &hessian, 1.0),
                    degrees_of_freedom: None,
                    lags: None,
                });
                self.curvature = Some(hessian);
                Ok(weights)
            }
            Outcome::Separable => {
                self.penalise_for_separation();
                self.newton(plain)
            }
            Outcome::NotConverged => Err(Code::NoResult.error(
                "Newton's method did not settle, so there are no coefficients to give",
                format!(
                    "look for extreme values with `priviot stats`, or pass a larger {L2}, such as 1"
                ),
            )),
        }
    }

    fn descent(&mut self, factor: &Triangle) -> Result<Vec<f64>> {
        let schedule = (self.penalty, self.epochs(1e8, 5000.0));
        let mut shuffler = Shuffler::new(&self.design, self.training.seed, self.limits);
        let Descent { weights, separates } =
            descend(self.rows, &self.design, &mut shuffler, schedule, self.start.clone())?;
        drop(shuffler);
        if separates && self.penalty == 0.0 {
            self.penalise_for_separation();
            return self.descent(factor);
        }
        // A descent that slows down looks like one that has arrived. The curvature tells them apart.
        let excess = match self.design.target.level {
            Some(_) => logistic::excess_loss(self.rows, &self.design, &weights, self.penalty)?,
            None => linear::excess_loss(&self.design, factor, &weights),
        };
        if excess.is_nan() || excess > EXCESS_LOSS_MAX {
            let cause = "the descent ended more than 1% above the lowest loss";
            // Whoever sets the epochs may mean to stop early.
            if self.training.epochs.is_none() {
                let hint = format!(
                    "use {}, or pass {EPOCHS} to take what that many reach",
                    SOLVER.to("exact")
                );
                return Err(Code::NoResult.error(cause, hint));
            }
            let message = format!("{cause}; raise {EPOCHS}, or use {}", SOLVER.to("exact"));
            self.warnings.push(Doubt::NotConverged.warning(message));
        }
        Ok(weights)
    }

    fn penalise_for_separation(&mut self) {
        self.penalty = SEPARATION_PENALTY;
        let message = format!(
            "the features separate some or all rows of one class from the other, so the best \
             coefficients are infinite; these are for {}, and their sizes mean \
             little. Check whether a feature gives the target away",
            L2.to(SEPARATION_PENALTY)
        );
        self.warnings.push(Doubt::Separation.warning(message));
    }
}
