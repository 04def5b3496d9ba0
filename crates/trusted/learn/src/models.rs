//! The list of the kinds of model: their names, their settings, their learners and what they fit.

use priviot_error::{
    Code, Result,
    setting::{EPOCHS, L2, UNITS},
};
use serde::{Deserialize, Serialize};

use crate::{
    Split,
    learner::{Formula, Goal, Learned, Learner, Needs, Problem},
    perceptron::{Network, Perceptron, UNITS_MAX},
    regression::{Line, Regression, Solver},
};

const EPOCHS_MAX: u32 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelKind {
    Linear,
    Logistic,
    Mlp,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parameters {
    Linear(Line),
    Network(Network),
}

/// The terms of joint jobs store this, so a new setting needs a default.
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

type Fitting = dyn Fn(&mut Problem<'_>) -> Result<Learned<Parameters>>;

pub struct AnyLearner {
    pub needs: Needs,
    pub fit: Box<Fitting>,
}

impl ModelKind {
    pub const ALL: &[Self] = &[Self::Linear, Self::Logistic, Self::Mlp];

    pub fn about(self) -> About {
        let plain = |name, title, noun| About { name, title, noun, can_memorise_rows: false };
        match self {
            Self::Linear => plain("linear", "Linear model", "linear model"),
            Self::Logistic => plain("logistic", "Logistic model", "logistic model"),
            Self::Mlp => {
                About { can_memorise_rows: true, ..plain("mlp", "Perceptron", "neural network") }
            }
        }
    }
}

impl Parameters {
    pub fn formula(&self) -> &dyn Formula {
        match self {
            Self::Linear(line) => line,
            Self::Network(network) => network,
        }
    }
}

impl Training {
    pub(crate) fn learner(&self) -> AnyLearner {
        let Self { solver, epochs, units, are_rows_independent, .. } = *self;
        let regression = |goal| {
            AnyLearner::new(
                Regression { goal, solver, epochs, are_rows_independent },
                Parameters::Linear,
            )
        };
        match self.model {
            None => regression(Goal::Either),
            Some(ModelKind::Linear) => regression(Goal::Number),
            Some(ModelKind::Logistic) => regression(Goal::Class),
            Some(ModelKind::Mlp) => {
                AnyLearner::new(Perceptron { units, epochs }, Parameters::Network)
            }
        }
    }

    /// Whether shards of the rows can be scanned apart.
    pub fn is_divisible(&self) -> bool {
        self.learner().needs.is_divisible && !matches!(self.split, Split::Sample(_))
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
        Ok(())
    }
}

impl AnyLearner {
    fn new<L: Learner + 'static>(learner: L, store: fn(L::Fitted) -> Parameters) -> Self {
        let needs = learner.needs();
        let fit = move |problem: &mut Problem<'_>| {
            let Learned { fitted, evaluation, uncertainty } = learner.fit(problem)?;
            Ok(Learned { fitted: store(fitted), evaluation, uncertainty })
        };
        Self { needs, fit: Box::new(fit) }
    }
}
