//! SQL over the owner's streams.

use std::path::{Path, PathBuf};

use priviot_error::{Code, Result, setting::RECEIPT};
pub use priviot_sql::{Answer, Origin, Table, Type, Value, text_of};
use priviot_sql::{Description, Fault, Parameter, Question, Settings, Trail};
use serde::Deserialize;

use crate::{Owner, Request, User, statistics::JobSettings, values};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub sql: String,
    /// The values of `$1`, `$2` and so on. A text takes the type that its use asks for.
    pub parameters: Vec<serde_json::Value>,
    /// The home's, unless set.
    pub timezone: Option<String>,
    pub job: JobSettings,
    /// The first scan's receipt is also written here, and those of further ones beside it.
    pub receipt: Option<PathBuf>,
}

impl Request for Query {
    type Reply = Answer;
    const IS_QUERY: bool = true;

    fn perform(self, owner: &mut Owner, user: &dyn User) -> Result<Answer> {
        let settings = Settings::new(self.timezone.or(owner.timezone()?).as_deref())?;
        let statements = priviot_sql::parse(&self.sql)?;
        let [statement] = &statements[..] else {
            let cause = format!("the text holds {} statements", statements.len());
            return Err(Code::Usage.error(cause, "give one query"));
        };
        let parameters = Vec::from_iter(self.parameters.iter().map(Parameter::from));
        let receipt = values::draft(self.receipt.as_deref())?;
        let question = Question { statement, parameters: &parameters, settings: &settings };
        let answer = self.job.answer(question, &mut Trail::default(), owner, user)?;

        if let Some(path) = &self.receipt {
            let Some((first, further)) = answer.origin.signed.split_first() else {
                return Err(Code::Usage.error(
                    "the query ran no job, so it has no receipt",
                    format!("leave out {RECEIPT}"),
                ));
            };
            values::finish(receipt, || first.to_json())?;
            for (receipt, number) in further.iter().zip(2..) {
                values::finish(values::draft(Some(&numbered(path, number)))?, || {
                    receipt.to_json()
                })?;
            }
        }
        user.warn_all(&answer.origin.warnings);
        Ok(answer)
    }
}

/// `a.json` becomes `a.2.json`.
fn numbered(path: &Path, number: usize) -> PathBuf {
    path.with_extension(number.to_string())
        .with_added_extension(path.extension().unwrap_or_default())
}

impl JobSettings {
    fn answer(
        &self,
        question: Question<'_>,
        trail: &mut Trail,
        owner: &mut Owner,
        user: &dyn User,
    ) -> Result<Answer, Fault> {
        self.run(owner, user, |analytics, options| Ok(question.answer(analytics, options, trail)))?
    }
}

/// Answers many statements, for a server. Its errors keep their kind and their place.
pub struct Desk {
    owner: Owner,
    job: JobSettings,
    trail: Trail,
}

impl Desk {
    /// Its answers are views, which leave no receipts in the home.
    pub fn new(owner: Owner, job: JobSettings) -> Self {
        Self { owner, job: JobSettings { is_view: true, ..job }, trail: Trail::hourly() }
    }

    pub fn describe(
        &mut self,
        question: Question<'_>,
        user: &dyn User,
    ) -> Result<Description, Fault> {
        self.owner.refresh()?;
        question.describe(self.owner.catalogue(user)?)
    }

    pub fn answer(&mut self, question: Question<'_>, user: &dyn User) -> Result<Answer, Fault> {
        self.owner.refresh()?;
        self.job.answer(question, &mut self.trail, &mut self.owner, user)
    }
}
