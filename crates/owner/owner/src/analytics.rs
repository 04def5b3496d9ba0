//! Statistics and training, from a request in names to a result in names.

use jiff::Timestamp;
use priviot_engine::{Plan, Task};
use priviot_error::{
    Code, Doubt, Error, Result, Warning, name_key,
    setting::{
        CATEGORY, DEVICE_COLUMN, EVERY, EXCLUDE, FEATURES, HOLDOUT, HOLDOUT_BY, MEMORY, TEST,
    },
};
use priviot_job::{Digest, Receipt};
use priviot_learn::{Column, ColumnKind, FieldStats, Grouping, Limits, Period, Split, Training};
use priviot_model::{Model, Named, Plots, Provenance};
use serde::Serialize;

use crate::{
    GridRequest, Owner, RunOptions, Scope, bearings, catalogue::Action, query::Query, run::Ran,
    sparse,
};

#[derive(Clone, Debug, Default)]
pub struct TrainRequest {
    pub scope: Scope,
    pub target: String,
    /// Names, or lists of names with commas. Empty for every number, bool and category.
    pub features: Vec<String>,
    pub exclude: Vec<String>,
    pub holdout: Option<Holdout>,
    /// If set, the model reads periods of time, and names are those of [`GridRequest`].
    pub grid: Option<GridRequest>,
    /// Its `split` is set from `holdout`.
    pub training: Training,
}

#[derive(Clone, Debug)]
pub enum Holdout {
    /// The latest rows if they have a time, else a sample.
    Usual(f64),
    Latest(f64),
    Sample(f64),
    /// This share of the devices, whole.
    Devices(f64),
    Stream(String),
}

pub struct Trained {
    pub model: Model,
    pub plots: Plots,
    pub receipt: Receipt,
}

#[derive(Clone, Debug, Default)]
pub struct StatsRequest {
    pub scope: Scope,
    /// All, if empty.
    pub fields: Vec<String>,
    pub by_device: bool,
    /// A label or a category.
    pub by: Option<String>,
    /// In the scope's zone.
    pub every: Option<Period>,
}

#[derive(Debug, Serialize)]
pub struct Statistics {
    /// Empty for a job of several parties.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stream: String,
    #[serde(flatten)]
    pub provenance: Provenance,
    pub groups: Vec<StatsGroup>,
    /// The zone of the groups' periods, if they have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// Of the fields that have one.
    pub units: Named<String>,
    /// The fields whose `min` and `max` are Unix seconds.
    pub time_fields: Vec<String>,
    /// The fields of compass directions, whose mean and deviation are circular.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub directions: Vec<String>,
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub receipt: Receipt,
}

#[derive(Debug, Serialize)]
pub struct StatsGroup {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// Of the label or category that the rows are grouped by, unless they have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    pub rows: u64,
    pub fields: Named<FieldStats>,
}

pub(crate) fn no_answer() -> Error {
    Code::BadInput.error(
        "the engine answered another question",
        "use one version of priviot at home and in the enclave",
    )
}

impl Owner {
    pub(crate) fn run_with_receipt(
        &self,
        query: &Query<'_>,
        plan: Plan,
        options: &RunOptions<'_>,
    ) -> Result<Ran> {
        let mut ran = self.run(query, plan, options)?;
        ran.warnings.extend(self.home.standing_warnings());
        if options.keeps_receipt && !self.home.is_scratch() {
            ran.provenance.receipt = Some(self.keep_receipt(&ran.receipt, query.streams())?);
        }
        Ok(ran)
    }

    pub fn train(&mut self, request: &TrainRequest, options: &RunOptions<'_>) -> Result<Trained> {
        request.training.check(Limits { memory_bytes: 0, oblivious: options.oblivious })?;
        if let Some(grid) = &request.grid {
            return self.train_on_grid(request, grid, options);
        }
        let test = if let Some(Holdout::Stream(name)) = &request.holdout {
            Some(name.as_str())
        } else {
            None
        };
        let streams: Vec<_> = [request.scope.stream.as_str()].into_iter().chain(test).collect();
        self.note_query(Action::Train, &streams, options.engine, &request.scope.summary())?;
        let mut query = Query::new(self.catalogue(), &request.scope)?;
        let (mut names, mut left_out) = choose_columns(&query, request)?;
        let split = match &request.holdout {
            None => Split::None,
            Some(holdout) => holdout.split(&mut query, request.training.seed)?,
        };
        let training = Training { split, ..request.training.clone() };
        let mut outcome = self.fit(&query, &names, &training, options);
        let mut sparse = Vec::new();
        if request.features.is_empty() && sparse::may_have_spoilt(&outcome) {
            sparse = self.sparse_features(&query, &names, options)?;
        }
        if !sparse.is_empty() {
            names.retain(|name| !sparse.contains(name));
            left_out.extend(sparse.iter().cloned());
            outcome = self.fit(&query, &names, &training, options);
        }
        let mut ran = outcome?;
        ran.warnings.extend(sparse.iter().map(|name| sparse::warning(name)));

        let fit = ran.answer.fit.ok_or_else(no_answer)?;
        let held_out = match (&fit.split, &request.holdout) {
            (_, Some(Holdout::Stream(name))) => format!("stream {name:?}"),
            (Split::From(start), _) => format!(
                "the rows from {} on",
                Timestamp::from_microsecond(*start).unwrap_or_default()
            ),
            (Split::Devices(marked), _) => {
                let names: Vec<_> = query
                    .devices
                    .iter()
                    .zip(marked)
                    .filter(|(_, held)| **held)
                    .map(|(name, _)| *name)
                    .collect();
                if names.len() > 8 {
                    format!("{} devices", names.len())
                } else {
                    format!("devices {}", names.join(", "))
                }
            }
            _ => format!("a sample with seed {}", request.training.seed),
        };
        let (mut model, plots) = Model::new(fit, ran.provenance, left_out, held_out)?;
        model.warnings.extend(
            names
                .iter()
                .filter(|_| model.rows.missing > 0)
                .filter_map(|name| new_field(&query, name)),
        );
        model.warnings.extend(ran.warnings);
        Ok(Trained { model, plots, receipt: ran.receipt })
    }

    /// `names` are those of the target and the features.
    fn fit(
        &self,
        query: &Query<'_>,
        names: &[String],
        training: &Training,
        options: &RunOptions<'_>,
    ) -> Result<Ran> {
        // Looked up again, since a test stream may have brought further levels.
        let columns: Vec<_> =
            names.iter().map(|name| query.column(name).and_then(usable)).collect::<Result<_>>()?;
        let task = Task::Training { columns: columns.len(), training: training.clone() };
        self.run_with_receipt(query, query.plan(task, columns, options.oblivious)?, options)
    }

    pub fn stats(
        &mut self,
        request: &StatsRequest,
        options: &RunOptions<'_>,
    ) -> Result<Statistics> {
        self.note_query(
            Action::Stats,
            &[&request.scope.stream],
            options.engine,
            &request.scope.summary(),
        )?;
        let query = Query::new(self.catalogue(), &request.scope)?;
        let mut columns = query.columns_named(&request.fields, |_| false)?;
        if columns.is_empty() {
            columns = query.columns.iter().collect();
        }
        request.every.map(|_| query.require_time(EVERY)).transpose()?;
        let zone = request.every.and(request.scope.timezone.as_deref());
        let by = request.by.as_ref().map(|name| query.column(name)).transpose()?;
        let levels = match by.map(|column| (&column.name, &column.kind)) {
            Some((_, ColumnKind::Category(levels))) => &levels[..],
            Some((name, _)) => {
                return Err(Code::Usage.error(
                    format!("{name:?} is neither a label nor a category"),
                    "group by device, or by one of those",
                ));
            }
            None => &[],
        };
        let waves = bearings::waves(&columns);
        let all =
            Vec::from_iter(columns.iter().copied().chain(waves.iter().map(|(column, _)| *column)));
        let grouping = Grouping {
            by_device: request.by_device,
            by_column: by.map(|_| all.len()),
            every: request.every,
            clock: crate::zone::clock(zone)?,
        };
        let task = Task::Statistics { columns: all.len(), grouping };
        let mut plan = query.plan(task, all.into_iter().chain(by).collect(), options.oblivious)?;
        bearings::select(&mut plan.selections[columns.len()..], &waves);
        let Ran { answer, provenance, warnings, receipt, .. } =
            self.run_with_receipt(&query, plan, options)?;
        let groups = answer.groups.ok_or_else(no_answer)?;
        let statistics = Statistics::new(
            request.scope.stream.clone(),
            groups,
            (&columns, &query.devices, levels),
            (provenance, warnings, receipt),
        );
        Ok(statistics.in_zone(request.every, zone))
    }
}

impl Statistics {
    /// Names the engine's groups.
    pub(crate) fn new(
        stream: String,
        mut groups: Vec<priviot_learn::Group>,
        (columns, devices, levels): (&[&Column], &[&str], &[String]),
        (provenance, mut warnings, receipt): (Provenance, Vec<Warning>, Receipt),
    ) -> Self {
        let directions = bearings::settle(columns, &mut groups);
        let name = |group: priviot_learn::Group| StatsGroup {
            device: group.device.and_then(|device| Some(devices.get(device as usize)?.to_string())),
            level: group.level.and_then(|level| levels.get(level as usize).cloned()),
            start: group.start.and_then(|start| Timestamp::from_microsecond(start).ok()),
            rows: group.rows,
            fields: columns.iter().map(|column| column.name.clone()).zip(group.fields).collect(),
        };
        let groups: Vec<_> = groups.into_iter().map(name).collect();
        let distributions = groups
            .iter()
            .flat_map(|group| group.fields.values())
            .filter_map(|field| field.distribution.as_ref());
        let error = distributions.map(|distribution| distribution.rank_error).fold(0.0, f64::max);
        if error > 0.0 {
            let message = format!(
                "the values do not fit in memory, so quantiles and histograms may be off by {:.3}% of the rows; raise {MEMORY} for exact ones",
                100.0 * error
            );
            warnings.push(Doubt::Sketched.warning(message));
        }
        let time_fields = columns
            .iter()
            .filter(|column| column.kind == ColumnKind::Time)
            .map(|column| column.name.clone())
            .collect();
        let units =
            columns.iter().filter_map(|own| Some((own.name.clone(), own.unit.clone()?))).collect();
        Self {
            stream,
            provenance,
            groups,
            timezone: None,
            units,
            time_fields,
            directions,
            warnings,
            receipt,
        }
    }

    pub(crate) fn in_zone(self, every: Option<Period>, zone: Option<&str>) -> Self {
        Self { timezone: every.map(|_| zone.unwrap_or("UTC").into()), ..self }
    }
}

fn new_field(query: &Query<'_>, name: &str) -> Option<Warning> {
    let has_it = |schema: &&&priviot_frame::Schema| {
        schema.fields.iter().any(|field| name_key(&field.name) == name_key(name))
    };
    let message = format!(
        "earlier schema versions or imports lack {name:?}, so all their rows are skipped; {EXCLUDE} it to use that history"
    );
    (1..query.schemas.len())
        .contains(&query.schemas.iter().filter(has_it).count())
        .then(|| Doubt::NewField.warning(message))
}

pub(crate) fn usable(column: &Column) -> Result<&Column> {
    if column.kind != ColumnKind::Text {
        return Ok(column);
    }
    Err(Code::Usage.error(
        format!("{:?} is free text or empty, which a model cannot use", column.name),
        format!("leave it out, or import it with {CATEGORY}"),
    ))
}

/// The names of the target and the features, and of what is left out unasked.
fn choose_columns(query: &Query<'_>, request: &TrainRequest) -> Result<(Vec<String>, Vec<String>)> {
    let target = query.column(&request.target)?;
    let excluded = query.columns_named(&request.exclude, |name| query.is_device_column(name))?;
    let mut features = query.columns_named(&request.features, |_| false)?;
    if features.iter().any(|feature| feature.name == target.name) {
        return Err(Code::Usage.error(
            format!("{:?} is both the target and a feature", target.name),
            format!("take it out of {FEATURES}"),
        ));
    }
    let by_default = features.is_empty();
    if by_default {
        features = query.columns.iter().collect();
    }
    features
        .retain(|feature| excluded.iter().chain([&target]).all(|other| other.name != feature.name));
    let is_left_out = |column: &mut &Column| {
        by_default && matches!(column.kind, ColumnKind::Time | ColumnKind::Text)
    };
    let mut left_out: Vec<_> =
        features.extract_if(.., is_left_out).map(|column| column.name.clone()).collect();
    left_out.extend(query.device_column.filter(|_| by_default).map(|(name, _)| name.clone()));
    Ok(([target].into_iter().chain(features).map(|column| column.name.clone()).collect(), left_out))
}

impl Holdout {
    fn split(&self, query: &mut Query<'_>, seed: u64) -> Result<Split> {
        let own_devices = query.devices.len();
        match *self {
            Self::Usual(share)
            | Self::Latest(share)
            | Self::Sample(share)
            | Self::Devices(share)
                if !(share > 0.0 && share < 1.0) =>
            {
                Err(Code::Usage.error(format!("{HOLDOUT} is a share between 0 and 1"), "try 0.2"))
            }
            Self::Usual(share) if query.has_time() => Ok(Split::Latest(share)),
            Self::Usual(share) | Self::Sample(share) => Ok(Split::Sample(share)),
            Self::Latest(share) => {
                query.require_time(HOLDOUT_BY.to("time")).map(|()| Split::Latest(share))
            }
            Self::Devices(_) if own_devices < 2 => Err(Code::Usage.error(
                "there is only one device, so none can be held out",
                format!("import with {DEVICE_COLUMN}, or leave out {HOLDOUT_BY}"),
            )),
            Self::Devices(share) => {
                let mut order: Vec<_> = (0..own_devices).collect();
                order.sort_by_cached_key(|&device| {
                    Digest::of(
                        "priviot 1 holdout",
                        &[&seed.to_le_bytes(), query.devices[device].as_bytes()],
                    )
                    .0
                });
                let mut marked = vec![false; own_devices];
                let count =
                    ((own_devices as f64 * share).round() as usize).clamp(1, own_devices - 1);
                order[..count].iter().for_each(|&device| marked[device] = true);
                Ok(Split::Devices(marked))
            }
            Self::Stream(ref name) if *name == query.scope.stream => Err(Code::Usage.error(
                format!("{TEST} names the stream that trains the model"),
                format!("name another stream, or use {HOLDOUT}"),
            )),
            Self::Stream(ref name) => {
                query.add(&Scope::of(name))?;
                Ok(Split::Devices(
                    (0..query.devices.len()).map(|device| device >= own_devices).collect(),
                ))
            }
        }
    }
}
