//! A training from start to end: survey the rows, choose the model, solve, and score.

use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{DEVICE, EXCLUDE, FROM, MODEL, TARGET, TO, WHERE},
};
use serde::{Deserialize, Serialize};

use crate::{
    Class, Column, ColumnKind, Input, Limits, ModelKind, Parameters, Rows, Scores, Split, Term,
    Training, Uncertainty,
    design::{Design, Feature, TERMS_MAX},
    diagnose,
    kernel::ln,
    learner::{Goal, Learned, Problem, fewer_terms},
    oblivious::{Mode, reveal, reveal_number, sort},
    scan::Scan,
    split::Partition,
    survey::{ColumnSurvey, Survey, Surveyed, Surveying},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fit {
    pub kind: ModelKind,
    pub target: String,
    pub target_unit: Option<String>,
    /// A classifier's negative and positive class.
    pub classes: Option<[Class; 2]>,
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
    let Some(target) = columns.first() else {
        return Err(Code::Usage.error("a training needs a target", format!("pass {TARGET}")));
    };
    let mut warnings = Vec::new();
    let mut partition = Partition::new(rows, training, columns.len(), limits, &mut warnings)?;
    let learner = training.learner();
    let surveying = Surveying {
        level_counts: columns.iter().map(|column| column.levels().len()).collect(),
        mode: limits.mode,
        partition: partition.clone(),
        shortcut: learner.needs.shortcut,
        shards: rows.shards().map_or(1, |shards| shards.count()),
    };
    let Surveyed { sums, sample, early_products } = surveying.over(rows)?;
    let survey = sums.finish();
    check_rows(&survey, &partition.split)?;
    diagnose::suspect_columns(columns, &survey, &mut warnings);
    partition.known_levels = known_levels(&survey);

    let classes = classes(target, &survey, learner.needs.goal)?;
    let moments = &survey.columns[0].moments;
    let design = Design {
        partition,
        features: survey.features(columns)?,
        target: match classes {
            Some([_, positive]) => Feature::label(&target.name, positive),
            None => Feature::number(0, &target.name, moments)?,
        },
        rows: survey.counts.training,
        is_bare: false,
        mode: limits.mode,
    };
    check_size(&design, &mut warnings)?;
    let log_odds =
        |[negative, positive]: [f64; 2]| ln((moments.mean - negative) / (positive - moments.mean));
    let counts = survey.counts;
    let mut problem = Problem {
        rows,
        design,
        classes,
        holdout_rows: counts.holdout,
        holdout_target: survey.holdout_target,
        base_score: classes.map_or(0.0, log_odds),
        sample,
        early_products,
        penalty: training.l2,
        seed: training.seed,
        plots: training.plots,
        limits,
        dropped: Vec::new(),
        warnings,
    };
    let Learned { fitted, evaluation, uncertainty } = (learner.fit)(&mut problem)?;
    let Problem { design, penalty, dropped, warnings, .. } = problem;
    let default_kind = if classes.is_some() { ModelKind::Logistic } else { ModelKind::Linear };
    Ok(Fit {
        kind: training.model.unwrap_or(default_kind),
        target: target.name.clone(),
        target_unit: target.unit.clone(),
        classes: classes.map(|values| named_classes(target, &survey, values)),
        inputs: inputs(columns, &survey, &design),
        terms: design.features.iter().map(|feature| feature.term.clone()).collect(),
        deviations: design.features.iter().map(|feature| feature.deviation).collect(),
        dropped,
        parameters: fitted,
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

/// A classifier's two values of the target.
fn classes(target: &Column, survey: &Survey, goal: Goal) -> Result<Option<[f64; 2]>> {
    let name = &target.name;
    let moments = &survey.columns[0].moments;
    let is_category = matches!(target.kind, ColumnKind::Category(_));
    let refuse = |cause: String, hint: &str| Err(Code::NoResult.error(cause, hint));
    match (goal, survey.two_target_values()) {
        _ if reveal(moments.min == moments.max) => refuse(
            format!(
                "{name:?} has one value in all {} training rows, so there is nothing to learn",
                survey.counts.training
            ),
            "choose another target, or more rows",
        ),
        (_, None) if is_category => refuse(
            format!(
                "{name:?} is a category with more than two values, and a classifier tells two apart"
            ),
            &keep_two_levels(target, survey, goal),
        ),
        (Goal::Number, _) if is_category => refuse(
            format!("{name:?} is a category, not a number"),
            &format!("use {}", MODEL.to("logistic")),
        ),
        (Goal::Number, _) => Ok(None),
        (Goal::Class, None) => refuse(
            format!("{name:?} has more than two values, and a classifier tells two apart"),
            &format!("use {}, or keep two of them with {WHERE}", MODEL.to("linear")),
        ),
        (_, classes) => Ok(classes),
    }
}

/// The remedy for a target with many levels, with its two commonest as an example.
fn keep_two_levels(target: &Column, survey: &Survey, goal: Goal) -> String {
    let seen = survey.columns[0].levels.iter();
    let (mut order, mut rarity): (Vec<_>, Vec<_>) =
        seen.map(|&(level, count)| (level as f64, -count)).unzip();
    sort(Mode::Oblivious, [&mut rarity, &mut order]);
    let name = |level: &f64| target.levels().get(reveal_number(*level) as usize);
    let levels = Vec::from_iter(order.iter().take(2).filter_map(name));
    let is_quotable = |text: &String| !text.contains(['\'', '"', '`', '$', '\\', '!']);
    let example = match levels[..] {
        [first, second] if [&target.name, first, second].into_iter().all(is_quotable) => {
            format!(" \"'{}' in ('{first}', '{second}')\"", target.name)
        }
        _ => String::new(),
    };
    let model = if goal == Goal::Number {
        format!("use {}, and ", MODEL.to("logistic"))
    } else {
        String::new()
    };
    format!("{model}keep two of them with {WHERE}{example}")
}

fn check_size(design: &Design, warnings: &mut Vec<Warning>) -> Result<()> {
    let terms = design.features.len();
    if terms > TERMS_MAX {
        return Err(Code::Limit.error(
            format!("the model has {terms} terms; the limit is {TERMS_MAX}"),
            fewer_terms(),
        ));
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

fn known_levels(survey: &Survey) -> Vec<(usize, Vec<u32>)> {
    let with_unseen = survey.columns.iter().enumerate().skip(1).filter(|(_, own)| own.unseen > 0.0);
    let levels = |own: &ColumnSurvey| own.levels.iter().map(|(level, _)| *level as u32).collect();
    with_unseen.map(|(column, own)| (column, levels(own))).collect()
}

fn named_classes(target: &Column, survey: &Survey, values: [f64; 2]) -> [Class; 2] {
    match (&target.kind, &survey.columns[0].levels[..]) {
        (ColumnKind::Category(names), &[negative, positive]) => {
            [negative, positive].map(|(level, _)| Class::Level(names[level].clone()))
        }
        (ColumnKind::Bool, _) => [false, true].map(Class::Bool),
        _ => values.map(Class::Number),
    }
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
