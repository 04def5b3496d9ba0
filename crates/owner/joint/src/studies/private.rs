//! Private studies. Each owner adds all the noise that protects its own rows, and so relies on nobody.

use std::collections::{BTreeMap, HashMap};

use priviot_catalogue::Epsilon;
use priviot_error::{
    Code, Result,
    setting::{FROM, TO},
};
use priviot_learn::{BLOCK_ROWS, Block, Column, ColumnKind};
use priviot_model::{Frames, Model, Named, Rows};
use priviot_pool::Study;
use priviot_privacy::{Guarantee, Moments, Noise, Outlook, Population, Privacy, Range};
use priviot_readings::{Checked, Columns, Progress, Query};
use priviot_table::Value;
use serde::Serialize;

use super::{
    Contributing, Formula, Studies, contribute::Summed, fields::Fields, total::provenance,
};
use crate::{
    NoisyField,
    noise::{self, Measure, PublicSize},
};

/// The rows are weighed before they are summed, so they are held.
const MEMORY_BYTES: usize = 4 << 30;

#[derive(Serialize)]
pub struct PrivatePool {
    pub study: String,
    /// The total is of exactly these. Each owner was shown its own.
    #[serde(rename = "contribution_ids")]
    pub contributions: Vec<String>,
    pub privacy: Guarantee,
    pub fields: Named<NoisyField>,
    pub units: BTreeMap<String, String>,
    pub ranges: BTreeMap<String, Range>,
    pub model: Option<Model>,
}

/// None for a study of exact sums.
pub fn study_privacy(study: &Study) -> Result<Option<Privacy>> {
    let Some(terms) = study.privacy() else { return Ok(None) };
    let privacy: Privacy = serde_json::from_value(terms.clone()).map_err(|error| {
        Code::BadInput.error(
            format!("the study's privacy is malformed: {error}"),
            "get the study again from its analyst",
        )
    })?;
    Moments::check_study(&privacy, study.fields()).map(|()| Some(privacy))
}

fn outlook(study: &Study, privacy: &Privacy) -> Outlook {
    Outlook::of_model(privacy, study.fields(), study.terms().owners_min)
}

/// What contributing costs, and how accurate the total of the fewest owners can be.
pub fn explain_study(study: &Study) -> Result<Vec<String>> {
    Ok(match study_privacy(study)? {
        Some(privacy) => noise::explanation(&privacy, &outlook(study, &privacy), study.fields()),
        None => {
            vec!["It adds no noise, so two such studies can give away a single reading.".into()]
        }
    })
}

/// Numbers the values of a protected column as they come.
#[derive(Default)]
struct UnitNumbers(HashMap<String, f64>);

impl UnitNumbers {
    fn of(&mut self, value: &Value<'_>) -> f64 {
        let key = match value {
            Value::Missing => return f64::NAN,
            // One import may hold as whole numbers what another does not.
            Value::Integer(whole) => whole.to_string(),
            Value::Number(number) => (number + 0.0).to_string(),
            other => format!("{other:?}"),
        };
        let next = self.0.len() as f64;
        *self.0.entry(key).or_insert(next)
    }
}

impl Studies<'_> {
    pub(super) fn check_affordable(
        &self,
        request: &Contributing<'_>,
        privacy: &Privacy,
    ) -> Result<()> {
        let Contributing { study, scope, consent, .. } = request;
        self.catalogue()
            .budget(&scope.stream)?
            .require(&scope.stream, Epsilon::new(privacy.epsilon)?)?;
        let size = PublicSize::of(self.catalogue(), &scope.stream)?;
        check_room(&size, study.fields().len() + usize::from(privacy.protects.column().is_some()))?;
        let owners = study.terms().owners_min as usize;
        consent.check_worth(&size, privacy, &outlook(study, privacy), owners)
    }

    pub(super) fn noised_sums(
        &self,
        request: &Contributing<'_>,
        privacy: &Privacy,
        query: &Query<'_>,
        fields: &Fields,
        progress: &dyn Fn(Progress),
    ) -> Result<Summed> {
        let names = request.study.fields();
        let columns = Columns::new(query, false);
        let locate = |name: &String| {
            let own = &query.column(name)?.name;
            columns.names.iter().position(|name| name == own).ok_or_else(|| {
                Code::Usage.error(
                    format!("{name:?} is a label, and a study protects a field"),
                    "ask for a study that protects devices",
                )
            })
        };
        let unit_place = privacy.protects.column().map(locate).transpose()?;
        let mut units = UnitNumbers::default();
        let mut blocks = Vec::<Block>::new();
        let size = PublicSize::of(self.catalogue(), &request.scope.stream)?;
        let rows_max = size.most(Measure::Rows);
        let mut used = 0;
        let mut missing = 0;
        let Checked { frames, warnings, .. } =
            self.readings.read_rows(query, progress, &mut |layout, row| {
                let values = columns.values(layout, row);
                let Some(mut numbers) = fields.numbers(&values) else {
                    missing += 1;
                    return Ok(());
                };
                numbers.extend(unit_place.map(|place| units.of(&values[place])));
                used += 1;
                if used <= rows_max {
                    push(&mut blocks, row.device, &numbers);
                }
                Ok(())
            })?;
        // Which rows miss a field depends on the study, so they count too.
        size.require_within(Measure::Rows, used + missing)?;
        blocks.iter_mut().for_each(Block::keep_all);

        let noise = &mut Noise::from_seed(&priviot_job::random());
        let population =
            &mut Population::new(privacy, vec![&mut blocks], names.len(), &[], usize::MAX)?;
        let moments = priviot_pool::Moments::noised(
            &Moments::contribution(population, names, noise)?,
            fields.bools(),
        );
        Ok(Summed { moments, rows: Rows { used, missing: Some(missing) }, frames, warnings })
    }
}

/// Whether a stream of that size can be held. The true size plays no part.
fn check_room(size: &PublicSize<'_>, columns: usize) -> Result<()> {
    let rows = size.most(Measure::Rows);
    if rows.div_ceil(BLOCK_ROWS as u64) <= (MEMORY_BYTES / Block::bytes(columns)) as u64 {
        return Ok(());
    }
    Err(Code::Limit.error(
        format!(
            "a private contribution holds up to {} GiB of rows, and {:?} counts as having up to {rows}",
            MEMORY_BYTES >> 30,
            size.stream
        ),
        format!("have an admin state fewer with {}, and choose so many with {FROM} and {TO}", Measure::Rows.command()),
    ))
}

fn push(blocks: &mut Vec<Block>, device: u32, numbers: &[f64]) {
    if blocks.last().is_none_or(|block| block.rows == BLOCK_ROWS) {
        blocks.push(Block::new(numbers.len()));
    }
    let last = blocks.len() - 1;
    let block = &mut blocks[last];
    block.device[block.rows] = device;
    block.columns.iter_mut().zip(numbers).for_each(|(column, number)| column[block.rows] = *number);
    block.rows += 1;
}

impl PrivatePool {
    pub(super) fn new(
        study: &Study,
        privacy: &Privacy,
        total: &priviot_pool::Moments,
        contributions: Vec<String>,
        formula: Option<&Formula>,
    ) -> Result<Self> {
        let names = study.fields();
        let id = study.terms().id().to_string();
        let sums = total.noised_sums().ok_or_else(|| {
            Code::Tampered
                .error("some owner's sums are not those of a private study", "start a new study")
        })?;
        let moments = Moments::of_total(privacy, names, &sums, contributions.len())?;
        let field = |(place, name): (usize, &String)| {
            Some((
                name.clone(),
                NoisyField(moments.figures(privacy, place, privacy.range_of(name)?)),
            ))
        };
        let column = |(name, is_bool): (&String, &bool)| Column {
            name: name.clone(),
            kind: if *is_bool { ColumnKind::Bool } else { ColumnKind::Number },
            unit: study.units().get(name).cloned(),
        };
        let model = |Formula { target, features }: &Formula| {
            let columns = Vec::from_iter(names.iter().zip(&total.bools).map(column));
            // It only plays the noise again, so that each opening gives the same intervals.
            let replays = &mut Noise::from_seed(&study.terms().id().0);
            let found = moments.fit(privacy, &columns, *target, features, replays)?;
            Model::noised(found, privacy.guarantee(), provenance(&id, Frames::withheld()))
        };
        Ok(Self {
            model: formula.map(model).transpose()?,
            fields: names.iter().enumerate().filter_map(field).collect(),
            units: study.units().clone(),
            ranges: privacy.ranges.clone(),
            privacy: privacy.guarantee(),
            contributions,
            study: id,
        })
    }
}
