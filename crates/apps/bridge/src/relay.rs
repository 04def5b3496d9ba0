//! Follows the streams. A cursor moves only after the broker has taken every reading before it.

use std::{
    collections::{BTreeSet, HashSet},
    fs::File,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use priviot_analytics::{Analytics, predict_reading};
use priviot_catalogue::Session;
use priviot_error::{Code, Doubt, Error, Result};
use priviot_job::Digest;
use priviot_model::Model;
use priviot_readings::{Cursor, Reading, Readings, Scope};
use priviot_service::{Backoff, Stop};

use crate::{Settings, alerts::Alerts, board::Board, broker::Broker, outlets::Outlets};

/// A forecast is made again this often, which takes in late readings, or each period if that is shorter.
const FORECAST_TIME: Duration = Duration::from_secs(60);
/// A busy store is asked no more often.
const ROUND_TIME_MIN: Duration = Duration::from_millis(25);

pub struct Relay<'a> {
    session: Session,
    feeds: Vec<Feed<'a>>,
    outlets: Outlets,
    _lock: Option<File>,
}

struct Feed<'a> {
    scope: Scope,
    /// The board has all readings up to the first, and the broker up to the second.
    seen: Cursor,
    delivered: Cursor,
    cursor_file: PathBuf,
    models: Vec<Applied<'a>>,
    erasures: u64,
    alerts: Option<Alerts>,
}

struct Applied<'a> {
    name: String,
    model: &'a Model,
    /// When it is next made, if it is a forecast.
    due: Instant,
}

/// How long a forecast stands before it is made again.
pub fn forecast_time(model: &Model) -> Duration {
    let periods =
        model.recipe.iter().map(|own| Duration::from_micros(own.every_microseconds.unsigned_abs()));
    periods.fold(FORECAST_TIME, Duration::min)
}

/// A later horizon is named by how far ahead it looks.
fn horizons<'a>(name: &str, model: &'a Model) -> impl Iterator<Item = Applied<'a>> {
    model.horizons().enumerate().map(move |(place, own)| {
        let lead = own.recipe.as_ref().and_then(|recipe| recipe.lead()).filter(|_| place > 0);
        let name = lead.map_or(name.into(), |lead| format!("{name} {lead}"));
        Applied { name, model: own, due: Instant::now() }
    })
}

fn lock(settings: &Settings) -> Result<File> {
    priviot_files::create_folder(&settings.state)?;
    let folder = File::open(&settings.state)
        .map_err(|error| Error::file("open", &settings.state, &error))?;
    folder.try_lock().map_err(|_| {
        Code::Conflict.error(
            format!("another bridge keeps its place in {}", settings.state.display()),
            "stop it, or give this one its own --state",
        )
    })?;
    Ok(folder)
}

impl<'a> Relay<'a> {
    pub fn start(
        mut session: Session,
        settings: &'a Settings,
        board: Arc<Board>,
        broker: Option<Broker>,
    ) -> Result<Self> {
        let _lock = broker.as_ref().map(|_| lock(settings)).transpose()?;
        let mut outlets = Outlets::new(board, broker);
        let mut analytics = Analytics::of(Readings::of(&mut session));
        let mut feeds = Vec::new();
        let mut homes = Vec::new();
        for (_, model) in &settings.models {
            let trained_on = |stream: &&String| {
                model.recipe.as_ref().map_or_else(
                    || analytics.check_inputs(model, stream).is_ok(),
                    |recipe| recipe.stream == **stream,
                )
            };
            homes.push(settings.streams.iter().find(trained_on).or(settings.streams.first()));
        }
        for stream in BTreeSet::from_iter(&settings.streams) {
            let own = settings.models.iter().zip(&homes).filter(|(_, home)| **home == Some(stream));
            let models = Vec::from_iter(own.flat_map(|((name, model), _)| horizons(name, model)));
            let scope = Scope::of(stream);
            analytics
                .begin_following(&scope, &Vec::from_iter(models.iter().map(|own| own.model)))?;
            models.iter().try_for_each(|own| analytics.check_inputs(own.model, stream))?;

            let cursor_file = settings.state.join(format!(
                "{:.16}.cursor",
                Digest::of("priviot 1 bridge", &[stream.as_bytes()]).to_string()
            ));
            let seen = analytics.readings.present_cursor(stream)?;
            let saved = outlets
                .broker
                .as_ref()
                .map(|_| analytics.readings.read_cursor(&cursor_file, stream))
                .transpose()?;
            if saved == Some(None) {
                seen.save(&cursor_file)?;
            }
            let delivered = saved.flatten().unwrap_or(seen.clone());
            let mut feed = Feed {
                erasures: analytics.readings.standing_devices(stream).0,
                scope,
                seen,
                delivered,
                cursor_file,
                models,
                alerts: None,
            };
            feed.show_latest(&analytics, &mut outlets)?;
            feeds.push(feed);
        }
        Ok(Self { session, feeds, outlets, _lock })
    }

    pub fn run(&mut self, stop: &Stop) -> Result<()> {
        let mut backoff = Backoff::default();
        while !stop.is_due() {
            let started = Instant::now();
            self.outlets.tend();
            // Batches are numbered across streams, so the first stream waits for them all.
            let swept = self.feeds.iter_mut().enumerate().try_for_each(|(place, feed)| {
                feed.advance(
                    &mut Analytics::of(Readings::of(&mut self.session)),
                    &mut self.outlets,
                    place == 0,
                )
            });
            let swept = swept.map(|()| self.watch_alerts());
            self.outlets.board.report("store", swept.as_ref().err().map(|error| error.to_string()));
            match swept {
                Ok(()) => backoff = Backoff::default(),
                Err(error)
                    if matches!(
                        error.code,
                        Code::Denied | Code::NotFound | Code::Usage | Code::NewerFormat
                    ) =>
                {
                    return Err(error);
                }
                Err(_) => stop.pause(backoff.pause()),
            }
            stop.pause(ROUND_TIME_MIN.saturating_sub(started.elapsed()));
        }
        self.feeds.iter_mut().flat_map(|feed| &mut feed.alerts).try_for_each(Alerts::close)
    }

    /// What goes wrong with them holds up no reading.
    fn watch_alerts(&mut self) {
        let mut analytics = Analytics::of(Readings::of(&mut self.session));
        let mut problem = None;
        for feed in &mut self.feeds {
            let failure = feed.watch_alerts(&mut analytics, &mut self.outlets).err();
            let own = failure
                .map(|error| error.to_string())
                .or(feed.alerts.as_ref().and_then(Alerts::problem));
            problem = problem.or(own);
        }
        self.outlets.board.report("alerts", problem);
    }
}

impl Feed<'_> {
    fn show_latest(&mut self, analytics: &Analytics<'_>, outlets: &mut Outlets) -> Result<()> {
        let latest = analytics.readings.latest_while_following(&self.scope)?;
        outlets.warn(latest.warnings);
        for aged in latest.readings {
            let device = aged.reading.device.clone();
            outlets
                .board
                .edit(&self.scope.stream, Some(&device), |subject| subject.take(aged.reading));
            self.show_device(analytics, outlets, &device);
        }
        self.forecast(analytics, outlets)
    }

    fn advance(
        &mut self,
        analytics: &mut Analytics<'_>,
        outlets: &mut Outlets,
        wait: bool,
    ) -> Result<()> {
        let stream = &self.scope.stream;
        let mut changed = BTreeSet::new();
        let mut broker = outlets.broker.as_mut().filter(|broker| broker.problem().is_none());
        let since = if broker.is_some() { &self.delivered } else { &self.seen };
        let (next, warnings) =
            analytics.readings.read_new(&self.scope, since, wait, &mut |reading: Reading| {
                broker.iter_mut().for_each(|broker| broker.send_reading(stream, &reading));
                let device = reading.device.clone();
                outlets.board.edit(stream, Some(&device), |subject| subject.take(reading));
                changed.insert(device);
                Ok(())
            })?;
        changed.iter().for_each(|device| self.show_device(analytics, outlets, device));
        if let Some(broker) = &mut outlets.broker {
            broker.flush();
            if broker.problem().is_none() {
                if !changed.is_empty() {
                    next.save(&self.cursor_file)?;
                }
                self.delivered = next.clone();
            }
        }
        self.seen = next;
        outlets.warn(warnings);
        self.withdraw_erased(analytics, outlets);
        self.forecast(analytics, outlets)
    }

    fn watch_alerts(&mut self, analytics: &mut Analytics<'_>, outlets: &mut Outlets) -> Result<()> {
        if self.alerts.is_none() {
            let stem = self.cursor_file.with_extension("");
            self.alerts = Alerts::open(analytics, &self.scope.stream, stem, &self.seen, outlets)?;
        }
        self.alerts.as_mut().map_or(Ok(()), |alerts| alerts.advance(analytics, outlets, &self.seen))
    }

    fn show_device(&self, analytics: &Analytics<'_>, outlets: &mut Outlets, device: &str) {
        let stream = &self.scope.stream;
        outlets.board.edit(stream, Some(device), |subject| {
            for Applied { name, model, .. } in
                self.models.iter().filter(|own| own.model.recipe.is_none())
            {
                subject.predictions.extend(subject.reading.as_ref().map(|reading| {
                    (
                        name.clone(),
                        predict_reading(&model.scorer(), analytics.labels(stream), reading),
                    )
                }));
            }
        });
        outlets.show(stream, Some(device));
    }

    fn forecast(&mut self, analytics: &Analytics<'_>, outlets: &mut Outlets) -> Result<()> {
        let stream = &self.scope.stream;
        for Applied { name, model, due } in self
            .models
            .iter_mut()
            .filter(|own| own.model.recipe.is_some() && own.due <= Instant::now())
        {
            *due = Instant::now() + forecast_time(model);
            let predicted = analytics.current_forecast(model, stream)?;
            // A dashboard would show an old forecast as if it were current.
            outlets.warn(predicted.is_none().then(|| {
                Doubt::Stale.warning(format!(
                    "the last period misses a feature of {name:?}, so there is no forecast"
                ))
            }));
            outlets.board.edit(stream, None, |subject| {
                subject.predictions.insert(name.clone(), predicted.unwrap_or_default())
            });
            outlets.show(stream, None);
        }
        Ok(())
    }

    fn withdraw_erased(&mut self, analytics: &Analytics<'_>, outlets: &mut Outlets) {
        let stream = &self.scope.stream;
        let (erasures, standing) = analytics.readings.standing_devices(&self.scope.stream);
        if std::mem::replace(&mut self.erasures, erasures) == erasures {
            return;
        }
        let standing = HashSet::<&str>::from_iter(standing);
        let is_gone = |device: &Option<String>, _: &mut _| {
            device.as_deref().is_some_and(|device| !standing.contains(device))
        };
        let gone = Vec::from_iter(
            outlets
                .board
                .lock()
                .subjects
                .entry(stream.clone())
                .or_default()
                .extract_if(.., is_gone),
        );
        for (device, subject) in gone {
            outlets.withdraw(stream, device.as_deref(), &subject);
        }
    }
}
