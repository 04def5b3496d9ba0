//! Summaries of fields, by device, level and period.

use jiff::Timestamp;
use priviot_catalogue::Action;
use priviot_error::{
    Code, Doubt, Result, Warning,
    setting::{EVERY, MEMORY},
};
use priviot_job::Receipt;
use priviot_learn::{Column, ColumnKind, Grouping, Period};
use priviot_model::{Named, Provenance};
use priviot_readings::{Query, Scope};
use serde::Serialize;

use crate::{
    Analytics, RunOptions, bearings,
    groups::{FieldStats, Group, groups},
    run::Ran,
    zone,
};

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
    /// Leaves out quantiles and histograms, which take a sort.
    pub omits_distributions: bool,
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

/// What the engine's groups refer to by index.
pub struct GroupNames<'a> {
    pub columns: &'a [&'a Column],
    pub devices: &'a [&'a str],
    pub levels: &'a [String],
}

impl Analytics<'_> {
    pub fn stats(
        &mut self,
        request: &StatsRequest,
        options: &RunOptions<'_>,
    ) -> Result<Statistics> {
        self.readings.note_query(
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
            is_label: by.is_some_and(|column| query.is_label(column)),
            every: request.every,
            clock: zone::clock(zone)?,
        };
        let task = priviot_learn::Statistics {
            columns: all.len(),
            grouping,
            omits_distributions: request.omits_distributions,
        };
        let mut plan = query.plan(task, all.into_iter().chain(by).collect())?;
        bearings::select(&mut plan.selections[columns.len()..], &waves);
        let Ran { outcome: summary, provenance, warnings, receipt } =
            self.run_with_receipt(&query, plan, options)?;
        let names = GroupNames { columns: &columns, devices: &query.devices, levels };
        let statistics = Statistics {
            stream: request.scope.stream.clone(),
            ..Statistics::new(groups(&summary, &columns), names, provenance, warnings, receipt)
        };
        Ok(statistics.in_zone(request.every, zone))
    }
}

impl Statistics {
    /// Names the engine's groups.
    pub fn new(
        mut groups: Vec<Group>,
        GroupNames { columns, devices, levels }: GroupNames<'_>,
        provenance: Provenance,
        mut warnings: Vec<Warning>,
        receipt: Receipt,
    ) -> Self {
        let directions = bearings::settle(columns, &mut groups);
        let name = |group: Group| StatsGroup {
            device: group
                .key
                .device
                .and_then(|device| Some(devices.get(device as usize)?.to_string())),
            level: group.key.level.and_then(|level| levels.get(level as usize).cloned()),
            start: group.key.start.and_then(|start| Timestamp::from_microsecond(start).ok()),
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
            stream: String::new(),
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

    pub fn in_zone(self, every: Option<Period>, zone: Option<&str>) -> Self {
        Self { timezone: every.map(|_| zone.unwrap_or("UTC").into()), ..self }
    }
}
