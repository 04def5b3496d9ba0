//! From what was asked for to a recipe, with every default filled in.

use std::{collections::BTreeSet, time::Duration};

use jiff::tz::TimeZone;
use priviot_catalogue::Catalogue;
use priviot_error::{
    Code, Doubt, Result, Setting, Warning,
    setting::{AGGREGATE, EVERY, FEATURES, FILL, HORIZON, LAG, ROLLING, TIMEZONE},
    unused_name,
};
use priviot_learn::{Aggregate, CalendarFeature, ColumnKind, DAY, Goal, Rolling, Window};
use priviot_model::{Ingredient, Named, Recipe, Signal, period_name};

use super::names::{Names, covers};
use crate::{TrainRequest, zone::standard_offset};

const PERIODS_MAX: u128 = 1_000_000;
const FEATURES_MAX: usize = 2_000;

#[derive(Clone, Debug, Default)]
pub struct GridRequest {
    pub every: Duration,
    /// In order. With none, the target is of the features' own period.
    pub horizons: Vec<Duration>,
    pub fill: Duration,
    pub nearest: bool,
    /// Each is a list of lengths of time, for all features or after `NAME=` for one.
    pub lags: Vec<String>,
    /// Each is a list such as `mean:6h,diff:1h`, for all numbers or after `NAME=` for one.
    pub windows: Vec<String>,
    /// Each is an aggregate, for all numbers or after `NAME=` for one.
    pub aggregates: Vec<String>,
    pub calendar: Vec<CalendarFeature>,
    /// Streams whose fields are all features.
    pub joined: Vec<String>,
}

/// Splits off `NAME=`, if there is one.
fn addressed<'t>(names: &Names<'_>, text: &'t str) -> Result<(Option<Signal>, &'t str)> {
    text.rsplit_once('=')
        .map_or(Ok((None, text)), |(name, rest)| Ok((Some(names.one(name)?), rest)))
}

/// How long before the features' period the target last stood where it will in a season. None
/// unless the season is a whole number of several periods.
pub(super) fn seasonal_lag(season: i64, every: i64, horizon: u32) -> Option<u32> {
    let periods =
        u32::try_from(season / every).ok().filter(|periods| *periods > 1 && season % every == 0)?;
    Some(horizon.checked_next_multiple_of(periods)? - horizon)
        .filter(|lag| u128::from(*lag) <= PERIODS_MAX)
}

/// The last two periods; and for a day, a week and a year, where the target stood a season before
/// it is due, and a horizon before that. Trees cannot subtract, so they also get the differences.
fn automatic_features(
    target: &Signal,
    every: i64,
    horizon: u32,
    are_trees: bool,
) -> Vec<Ingredient> {
    let seasons = [DAY, 7 * DAY].into_iter().chain((every >= DAY).then_some(364 * DAY));
    let seasonal =
        Vec::from_iter(seasons.filter_map(|season| seasonal_lag(season, every, horizon)));
    let lags =
        seasonal.iter().flat_map(|&lag| [lag, lag + horizon]).chain([1, 2]).filter(|lag| *lag > 0);
    let diff = |periods| Some(Window { rolling: Rolling::Diff, periods });
    let changes = seasonal
        .iter()
        .flat_map(|&lag| [(lag, diff(horizon)), (0, diff(lag + horizon))])
        .chain([(0, diff(1))]);
    let feature = |(lag, window)| Ingredient { source: target.clone(), lag, window, carried: true };
    let plain = BTreeSet::from_iter(lags).into_iter().map(|lag| (lag, None));
    plain.chain(changes.filter(|_| are_trees)).map(feature).collect()
}

impl GridRequest {
    pub(super) fn recipe(
        &self,
        catalogue: &Catalogue,
        request: &TrainRequest,
        horizon: Duration,
    ) -> Result<(Recipe, Vec<Warning>)> {
        let scope = &request.scope;
        let every_microseconds = i64::try_from(self.every.as_micros())
            .ok()
            .filter(|every| priviot_learn::Calendar::EVERY.contains(every));
        let every_microseconds = every_microseconds
            .ok_or_else(|| Code::Usage.error(format!("{EVERY} is from 1ms to 366d"), "try 1h"))?;
        let names = Names {
            catalogue,
            main: &scope.stream,
            devices: &scope.devices,
            derived: &scope.derived,
        };
        let mut target = names.one(&request.target)?;
        let horizon = self.periods(HORIZON, horizon)?;
        let mut sources = self.sources(&names, request, &target)?;
        self.set_aggregates(&names, sources.iter_mut().chain([&mut target]).collect())?;
        let is_class = match request.training.goal() {
            Goal::Either => names.kind(&target)? == Some(ColumnKind::Bool),
            goal => goal == Goal::Class,
        };
        // The mean of a class is none of its values.
        if is_class
            && target.aggregate == Aggregate::Mean
            && !self.aggregates.iter().any(|own| own.ends_with("mean"))
        {
            sources
                .iter_mut()
                .filter(|own| **own == target)
                .for_each(|own| own.aggregate = Aggregate::Last);
            target.aggregate = Aggregate::Last;
        }

        let mut warnings = Vec::new();
        let mut features = self.features(&names, &sources, &target, horizon)?;
        self.add_windows(&names, &sources, (horizon == 0).then_some(&target), &mut features)?;
        let is_unspecified =
            [&request.features, &self.lags, &self.windows].iter().all(|own| own.is_empty());
        let automatic =
            horizon > 0 && is_unspecified && self.calendar.is_empty() && sources.contains(&target);
        let are_trees =
            request.training.takes_gaps() && names.kind(&target)? == Some(ColumnKind::Number);
        let chosen = automatic_features(&target, every_microseconds, horizon, are_trees);
        for feature in chosen.into_iter().filter(|_| automatic) {
            features.insert(self.name_of(&feature), feature);
        }
        check_count(&features)?;
        let overlaps = |feature: &Ingredient| {
            feature.lag + horizon == 0
                && (covers(&feature.source, &target) || covers(&target, &feature.source))
        };
        if let Some((name, _)) = features.iter().find(|(_, feature)| overlaps(feature)) {
            warnings.push(Doubt::TargetInFeature.warning(format!(
                "{name:?} and the target share readings, so the scores flatter the model"
            )));
        }
        if scope.timezone.is_none()
            && !self.calendar.is_empty()
            && standard_offset(&TimeZone::system()) != 0
        {
            warnings.push(Doubt::UtcCalendar.warning(format!("hours and weekdays are those of UTC; pass {TIMEZONE} for your own, or set it with `priviot timezone`"),
            ));
        }
        let taken = Vec::from_iter(features.keys().cloned());
        let named = |&feature: &CalendarFeature| {
            let name = match feature {
                CalendarFeature::Hour => "hour",
                CalendarFeature::Weekday => "weekday",
            };
            (unused_name(name, &taken), feature)
        };
        let recipe = Recipe {
            stream: scope.stream.clone(),
            every_microseconds,
            horizon,
            fill: self.periods(FILL, self.fill)?,
            nearest: self.nearest,
            standard_offset_seconds: standard_offset(&priviot_table::parse_zone(
                scope.timezone.as_deref(),
            )?),
            timezone: scope.timezone.clone().unwrap_or("UTC".into()),
            devices: scope.devices.clone(),
            filters: scope.filters.clone(),
            target,
            features,
            calendar: self.calendar.iter().map(named).collect(),
            automatic,
            start: None,
        };
        Ok((recipe, warnings))
    }

    fn periods(&self, setting: Setting, length: Duration) -> Result<u32> {
        let length = length.as_micros();
        let every = self.every.as_micros();
        if !length.is_multiple_of(every) || length / every > PERIODS_MAX {
            let every = period_name(every as i64);
            return Err(Code::Usage.error(
                format!(
                    "{setting} is not a whole number of periods of {every}, up to {PERIODS_MAX}"
                ),
                format!("change it, or {EVERY}"),
            ));
        }
        Ok((length / every) as u32)
    }

    fn sources(
        &self,
        names: &Names<'_>,
        request: &TrainRequest,
        target: &Signal,
    ) -> Result<Vec<Signal>> {
        // A target that is one device's is best told by each of the others.
        let by_device = target.device.is_some();
        let mut sources = names.list(&request.features)?;
        if sources.is_empty() {
            sources = names.all(None, by_device)?;
            // The devices of a label, or the only one, are the target's own.
            for source in sources
                .iter_mut()
                .filter(|source| source.device.is_none() && source.stream == target.stream)
            {
                source.device = target.device.clone();
                source.label = target.label.clone();
            }
        }
        for stream in &self.joined {
            sources.extend(names.all(Some(stream), by_device)?);
        }
        let excluded = names.list(&request.exclude)?;
        sources.retain(|source| !excluded.iter().any(|whole| covers(whole, source)));
        Ok(sources)
    }

    fn set_aggregates(&self, names: &Names<'_>, mut sources: Vec<&mut Signal>) -> Result<()> {
        let mut rules: Vec<_> =
            self.aggregates.iter().map(|text| addressed(names, text)).collect::<Result<_>>()?;
        rules.sort_by_key(|(whole, _)| whole.is_some());
        // Only a category starts out as anything but a mean.
        sources.retain(|source| source.aggregate == Aggregate::Mean);
        for (whole, word) in rules {
            let aggregate = serde_json::from_value(word.trim().into()).map_err(|_| {
                Code::Usage.error(
                    format!("{word:?} is not an aggregate"),
                    "choose mean, last, min, max or sum",
                )
            })?;
            let chosen = sources
                .iter_mut()
                .filter(|source| whole.as_ref().is_none_or(|whole| covers(whole, source)));
            if chosen.map(|source| source.aggregate = aggregate).count() == 0
                && let Some(whole) = whole
            {
                return Err(Code::Usage.error(
                    format!("{AGGREGATE} names {whole}, which is no number that the model reads"),
                    format!("add it to {FEATURES}; a category always gives its last level"),
                ));
            }
        }
        Ok(())
    }

    fn features(
        &self,
        names: &Names<'_>,
        sources: &[Signal],
        target: &Signal,
        horizon: u32,
    ) -> Result<Named<Ingredient>> {
        let mut lags = Vec::new();
        for text in &self.lags {
            let (whole, list) = addressed(names, text)?;
            if let Some(whole) =
                whole.as_ref().filter(|whole| !sources.iter().any(|source| covers(whole, source)))
            {
                return Err(Code::Usage.error(
                    format!("{LAG} names {whole}, which is no feature"),
                    format!("add it to {FEATURES}"),
                ));
            }
            for length in list.split(',') {
                lags.push((
                    whole.clone(),
                    self.periods(LAG, priviot_table::parse_duration(length)?.unsigned_abs())?,
                ));
            }
        }
        let mut features = Named::new();
        for source in sources {
            let own = lags
                .iter()
                .filter(|(whole, _)| whole.as_ref().is_none_or(|whole| covers(whole, source)));
            let now = (horizon > 0 || source != target).then_some(0);
            for lag in BTreeSet::from_iter(own.map(|(_, lag)| *lag).chain(now)) {
                let feature =
                    Ingredient { source: source.clone(), lag, window: None, carried: false };
                features.insert(self.name_of(&feature), feature);
            }
            check_count(&features)?;
        }
        Ok(features)
    }

    /// Of each number among the sources, but for a target that its own window would give away.
    fn add_windows(
        &self,
        names: &Names<'_>,
        sources: &[Signal],
        hidden: Option<&Signal>,
        features: &mut Named<Ingredient>,
    ) -> Result<()> {
        for text in &self.windows {
            let (whole, list) = addressed(names, text)?;
            let mut chosen = Vec::new();
            for source in
                sources.iter().filter(|own| whole.as_ref().is_none_or(|whole| covers(whole, own)))
            {
                let is_number =
                    matches!(names.kind(source)?, Some(ColumnKind::Number | ColumnKind::Bool));
                chosen.extend((is_number && Some(source) != hidden).then_some(source));
            }
            if chosen.is_empty() {
                let cause = format!("{} names no number that the model reads", ROLLING.to(text));
                return Err(Code::Usage.error(cause, format!("add it to {FEATURES}")));
            }
            for word in list.split(',') {
                let window = Some(self.window(word)?);
                for source in &chosen {
                    let feature =
                        Ingredient { source: (*source).clone(), lag: 0, window, carried: false };
                    features.insert(self.name_of(&feature), feature);
                }
                check_count(features)?;
            }
        }
        Ok(())
    }

    fn window(&self, word: &str) -> Result<Window> {
        let refusal = || {
            let hint = "write mean, min, max or diff, a colon and a length, as in mean:6h";
            Code::Usage.error(format!("{word:?} is not a rolling feature"), hint)
        };
        let (how, length) = word.split_once(':').ok_or_else(refusal)?;
        let rolling = serde_json::from_value(how.trim().into()).map_err(|_| refusal())?;
        let periods =
            self.periods(ROLLING, priviot_table::parse_duration(length)?.unsigned_abs())?;
        (periods > 0).then_some(Window { rolling, periods }).ok_or_else(refusal)
    }

    fn name_of(&self, Ingredient { source, lag, window, .. }: &Ingredient) -> String {
        let length = |periods: u32| {
            period_name((self.every.as_micros() as i64).saturating_mul(periods.into()))
        };
        let mut name = source.to_string();
        if let Some(Window { rolling, periods }) = window {
            name += &format!("[{} {}]", format!("{rolling:?}").to_lowercase(), length(*periods));
        }
        if *lag > 0 {
            name += &format!("[-{}]", length(*lag));
        }
        name
    }
}

fn check_count(features: &Named<Ingredient>) -> Result<()> {
    if features.len() <= FEATURES_MAX {
        return Ok(());
    }
    Err(Code::Limit.error(
        format!("the model has more than {FEATURES_MAX} features"),
        format!("choose some with {FEATURES}, or fewer lags"),
    ))
}
