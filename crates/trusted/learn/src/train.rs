//! A training from start to end: survey the rows, choose the model, solve, and score.

use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{DEVICE, EXCLUDE, FROM, TARGET, TO, WHERE},
};
use serde::{Deserialize, Serialize};

use crate::{
    Class, Column, ColumnKind, Fold, Input, Interval, Limits, ModelKind, Parameters, Rows, Scores,
    Split, Term, Training, Uncertainty,
    classes::Classes,
    design::{Design, Feature, TERMS_MAX},
    diagnose,
    folds::cross_validate,
    learner::{Learned, Problem, fewer_terms},
    scan::Scan,
    split::Partition,
    survey::{ColumnSurvey, Survey, Surveyed, Surveying},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    pub kind: ModelKind,
    pub target: String,
    pub target_unit: Option<String>,
    /// A classifier's, in order. Of two, the later is the positive one.
    pub classes: Option<Vec<Class>>,
    /// Of each class's rows. Empty if all count once.
    #[serde(default)]
    pub class_weights: Vec<f64>,
    /// The log odds above which a row is positive, if they were chosen.
    pub boundary: Option<f64>,
    pub interval: Option<Interval>,
    #[serde(default)]
    pub folds: Vec<Fold>,
    pub inputs: Vec<Input>,
    pub terms: Vec<Term>,
    /// Of each term in the training rows; one for a constant.
    pub deviations: Vec<f64>,
    pub dropped: Vec<String>,
    pub parameters: Parameters,
    pub uncertainty: Option<Uncertainty>,
    /// The penalty that was applied, which separable classes raise above the one asked for.
    pub l2: f64,
    /// Rows that pass the filter but miss a used value.
    pub rows_missing: u64,
    pub training: Scores,
    pub split: Split,
    pub holdout: Option<Scores>,
    pub warnings: Vec<Warning>,
}

/// `columns` describes the first columns of the blocks: the target, then the features.
pub fn train(
    rows: &mut dyn Rows,
    columns: &[Column],
    training: &Training,
    limits: Limits,
) -> Result<Fit> {
    training.check()?;
    training.check_mode(limits.mode)?;
    let mut warnings = Vec::new();
    let partition = Partition::new(rows, training, columns.len(), limits, &mut warnings)?;
    let mut fit = fit_on(rows, columns, training, partition.clone(), limits)?;
    fit.warnings.splice(..0, warnings);
    if let Some(count) = training.folds {
        let of_folds = training.of_folds();
        let fit_fold = |rows: &mut dyn Rows, fold| fit_on(rows, columns, &of_folds, fold, limits);
        fit.folds = cross_validate(rows, &partition, count as usize, limits, fit_fold)?;
    }
    Ok(fit)
}

impl Training {
    /// With nothing that the held-out rows would decide.
    pub(crate) fn of_folds(&self) -> Self {
        Self { goal: self.goal(), wanted: None, interval: None, plots: false, ..self.clone() }
    }
}

/// One model, of the partition's training rows.
pub(crate) fn fit_on(
    rows: &mut dyn Rows,
    columns: &[Column],
    training: &Training,
    mut partition: Partition,
    limits: Limits,
) -> Result<Fit> {
    let Some(target) = columns.first() else {
        return Err(Code::Usage.error("a training needs a target", format!("pass {TARGET}")));
    };
    let mut warnings = Vec::new();
    let learner = training.learner();
    let needs = learner.needs();
    let surveying = Surveying {
        level_counts: columns.iter().map(|column| column.levels().len()).collect(),
        mode: limits.mode,
        partition: partition.clone(),
        shortcut: needs.shortcut,
        shards: rows.shards().map_or(1, |shards| shards.count()),
    };
    let Surveyed { sums, sample, early_products } = surveying.over(rows)?;
    let mut survey = sums.finish();
    let counts = survey.counts;
    check_rows(&survey, &partition.split)?;
    if needs.takes_gaps {
        survey.columns.iter_mut().for_each(|column| column.unseen = 0.0);
    }
    diagnose::suspect_columns(columns, &survey, &mut warnings);
    partition.known_levels = known_levels(&survey);

    let classes = Classes::find(rows, target, &survey, &partition, training.goal())?;
    let features = match needs.takes_gaps {
        true => survey.features_in_file_units(columns),
        false => survey.features(columns)?,
    };
    let target_feature = match &classes {
        Some(classes) => Feature::label(&target.name, classes.values.clone()),
        None => Feature::number(0, &target.name, &survey.columns[0].moments)?,
    };
    let mut design = Design::new(partition, features, target_feature, limits.mode);
    design.rows = counts.training;
    let mut total_weight = counts.training;
    let mut base_scores = vec![0.0];
    if let Some(classes) = &classes {
        design.class_weights = classes.weights(&training.class_weights, target)?;
        base_scores = classes.base_scores(&design.class_weights);
        if !design.class_weights.is_empty() {
            total_weight = classes.total_weight(&design.class_weights);
        }
    }
    check_size(&design)?;
    warnings.extend(few_rows(&design).filter(|_| !needs.takes_gaps));
    let mut problem = Problem {
        rows,
        design,
        training,
        total_weight,
        holdout_rows: counts.holdout,
        holdout_target: survey.holdout_target,
        base_scores,
        sample,
        early_products,
        penalty: training.l2,
        limits,
        dropped: Vec::new(),
        warnings,
    };
    let Learned { parameters, evaluation, uncertainty } = learner.fit(&mut problem)?;
    let Problem { design, penalty, dropped, warnings, .. } = problem;
    let default_kind = if classes.is_some() { ModelKind::Logistic } else { ModelKind::Linear };
    Ok(Fit {
        kind: training.model.unwrap_or(default_kind),
        target: target.name.clone(),
        target_unit: target.unit.clone(),
        classes: classes.map(|classes| classes.named(target, &survey)),
        boundary: training.wanted.map(|_| evaluation.boundary),
        interval: evaluation.interval,
        folds: Vec::new(),
        inputs: inputs(columns, &survey, &design),
        terms: design.features.iter().map(|feature| feature.term.clone()).collect(),
        deviations: design.features.iter().map(|feature| feature.deviation).collect(),
        class_weights: design.class_weights,
        dropped,
        parameters,
        uncertainty,
        l2: penalty,
        rows_missing: (counts.kept - counts.training - counts.holdout) as u64,
        training: evaluation.training,
        split: design.partition.split,
        holdout: evaluation.holdout,
        warnings,
    })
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

fn check_size(design: &Design) -> Result<()> {
    let terms = design.features.len();
    if terms <= TERMS_MAX {
        return Ok(());
    }
    let cause = format!("the model has {terms} terms; the limit is {TERMS_MAX}");
    Err(Code::Limit.error(cause, fewer_terms()))
}

fn few_rows(design: &Design) -> Option<Warning> {
    let message = format!(
        "{} rows cannot pin down {} coefficients, so a good fit proves nothing; gather more rows, or use fewer features",
        design.rows,
        design.unknowns()
    );
    (design.rows <= design.unknowns() as f64).then(|| Doubt::FewRows.warning(message))
}

fn known_levels(survey: &Survey) -> Vec<(usize, Vec<u32>)> {
    let with_unseen = survey.columns.iter().enumerate().skip(1).filter(|(_, own)| own.unseen > 0.0);
    let levels = |own: &ColumnSurvey| own.levels.iter().map(|(level, _)| *level as u32).collect();
    with_unseen.map(|(column, own)| (column, levels(own))).collect()
}

fn inputs(columns: &[Column], survey: &Survey, design: &Design) -> Vec<Column> {
    let mut read: Vec<usize> = design.features.iter().map(|feature| feature.column).collect();
    read.dedup();
    let input = |index: usize| {
        let mut input = columns[index].clone();
        if let ColumnKind::Category(levels) = &mut input.kind {
            let seen = survey.columns[index].levels.iter();
            *levels = seen.map(|(level, _)| std::mem::take(&mut levels[*level])).collect();
        }
        input
    };
    read.into_iter().map(input).collect()
}
