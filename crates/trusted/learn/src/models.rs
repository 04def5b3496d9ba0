//! The list of the kinds of model: their names, their settings and their learners.

use priviot_error::{
    Code, Result,
    setting::{
        CLASS_WEIGHT, CLASSIFY, COVERAGE, EPOCHS, FOLDS, HOLDOUT, HOLDOUT_BY, L2, LEARNING_RATE,
        LEAVES, MODEL, NO_OBLIVIOUS, PRECISION, RECALL, TEST, TREES, UNITS, first_given, needs,
    },
};
use serde::{Deserialize, Serialize};

use crate::{
    Boosting, ClassWeights, Split,
    learner::{Goal, Learner},
    oblivious::Mode,
    perceptron::{Perceptron, UNITS_MAX},
    regression::{Regression, Solver},
};

const EPOCHS_MAX: u32 = 100_000;
const FOLDS_MAX: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelKind {
    Linear,
    Logistic,
    Mlp,
    Trees,
}

/// What people are told of a kind of model.
pub struct About {
    /// As in JSON.
    pub name: &'static str,
    pub title: &'static str,
    /// Within a sentence.
    pub noun: &'static str,
    /// Whether its parameters may give single rows away.
    pub can_memorise_rows: bool,
}

/// What a classifier's threshold is to reach on the held-out rows, with the most of the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Recall(f64),
    Precision(f64),
}

/// The terms of joint jobs store this, so a new setting needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Training {
    /// Logistic for a category or a target with two values, else linear, unless set.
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
    pub are_rows_independent: bool,
    /// For a kind of model that can have either.
    pub goal: Goal,
    pub boosting: Boosting,
    pub class_weights: ClassWeights,
    pub wanted: Option<Wanted>,
    /// The level of a regression's prediction intervals.
    pub interval: Option<f64>,
    /// Of a cross-validation forward in time.
    pub folds: Option<u32>,
}

impl ModelKind {
    pub const ALL: &[Self] = &[Self::Linear, Self::Logistic, Self::Mlp, Self::Trees];

    pub fn about(self) -> About {
        let plain = |name, title, noun| About { name, title, noun, can_memorise_rows: false };
        match self {
            Self::Linear => plain("linear", "Linear model", "linear model"),
            Self::Logistic => plain("logistic", "Logistic model", "logistic model"),
            Self::Mlp => {
                About { can_memorise_rows: true, ..plain("mlp", "Perceptron", "neural network") }
            }
            Self::Trees => About {
                can_memorise_rows: true,
                ..plain("trees", "Boosted trees", "model of boosted trees")
            },
        }
    }
}

impl Training {
    pub(crate) fn learner(&self) -> Box<dyn Learner> {
        let Self { solver, epochs, units, are_rows_independent, .. } = *self;
        let regression = |goal| Box::new(Regression { goal, solver, epochs, are_rows_independent });
        match self.model {
            None => regression(self.wished_goal()),
            Some(ModelKind::Linear) => regression(Goal::Number),
            Some(ModelKind::Logistic) => regression(Goal::Class),
            Some(ModelKind::Mlp) => Box::new(Perceptron { units, epochs }),
            Some(ModelKind::Trees) => Box::new(self.boosting),
        }
    }

    fn wished_goal(&self) -> Goal {
        let is_about_classes = self.class_weights != ClassWeights::None || self.wanted.is_some();
        if is_about_classes { Goal::Class } else { self.goal }
    }

    pub fn goal(&self) -> Goal {
        match self.learner().needs().goal {
            Goal::Either => self.wished_goal(),
            goal => goal,
        }
    }

    /// Whether it takes rows that miss a feature.
    pub fn takes_gaps(&self) -> bool {
        self.learner().needs().takes_gaps
    }

    /// Whether shards of the rows can be scanned apart.
    pub fn is_divisible(&self) -> bool {
        self.learner().needs().is_divisible
            && !matches!(self.split, Split::Sample(_))
            && self.interval.is_none()
    }

    /// Refuses a training that has no form in this mode.
    pub fn check_mode(&self, mode: Mode) -> Result<()> {
        if self.model != Some(ModelKind::Trees) || mode == Mode::Plain {
            return Ok(());
        }
        Err(Code::Usage.error(
            "trees branch on readings as they grow, so a host that watches the enclave could learn those",
            format!("accept that with {NO_OBLIVIOUS}, or choose {}", MODEL.to("mlp")),
        ))
    }

    /// Refuses settings that no rows could satisfy.
    pub fn check(&self) -> Result<()> {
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
        let Boosting { trees, leaves, learning_rate } = self.boosting;
        let of_trees = [
            (TREES, trees.is_some()),
            (LEAVES, leaves.is_some()),
            (LEARNING_RATE, learning_rate.is_some()),
        ];
        needs(first_given(of_trees), MODEL.to("trees"), self.model == Some(ModelKind::Trees))?;
        self.boosting.check()?;
        self.check_classes()?;
        self.check_scoring()
    }

    fn check_classes(&self) -> Result<()> {
        if self.goal() == Goal::Number && self.wished_goal() == Goal::Class {
            return Err(Code::Usage.error(
                format!("a linear model has no classes for {CLASSIFY}, {CLASS_WEIGHT}, {RECALL} or {PRECISION}"),
                format!("use {}", MODEL.to("logistic")),
            ));
        }
        if let ClassWeights::Given(given) = &self.class_weights
            && given.iter().any(|(_, weight)| !(1e-6..=1e6).contains(weight))
        {
            let cause = format!("each {CLASS_WEIGHT} is from 1e-6 to 1e6");
            return Err(Code::Usage.error(cause, format!("try {}", CLASS_WEIGHT.to("balanced"))));
        }
        if let Some(Wanted::Recall(share) | Wanted::Precision(share)) = self.wanted
            && !(share > 0.0 && share <= 1.0)
        {
            let cause = format!("{RECALL} and {PRECISION} are shares above 0, up to 1");
            return Err(Code::Usage.error(cause, "try 0.9"));
        }
        Ok(())
    }

    fn check_scoring(&self) -> Result<()> {
        if self.interval.is_some_and(|level| !(level > 0.0 && level < 1.0)) {
            return Err(
                Code::Usage.error(format!("{COVERAGE} is a share between 0 and 1"), "try 0.9")
            );
        }
        if self.folds.is_some_and(|folds| !(2..=FOLDS_MAX).contains(&folds)) {
            return Err(Code::Usage.error(format!("{FOLDS} is from 2 to {FOLDS_MAX}"), "try 5"));
        }
        if self.folds.is_some() && matches!(self.split, Split::Sample(_) | Split::Devices(_)) {
            return Err(Code::Usage.error(
                format!("{FOLDS} go forward in time, so {HOLDOUT} must take the latest rows"),
                format!("leave out {HOLDOUT_BY} and {TEST}"),
            ));
        }
        Ok(())
    }
}
