//! What a kept model adds to its target's chart: a forecast, and marks on anomalies.

use maud::{Markup, html};
use priviot_attest::Trust;
use priviot_error::Result;
use priviot_model::{TrainedOn, short};
use priviot_sdk::{
    Rows,
    models::OpenModel,
    predictions::{Anomalies, FindAnomalies, Newest, PredictStream, Predictions, Span},
    statistics::JobSettings,
};

use crate::{
    chart::{Line, Mark, Point},
    layout,
    text::{count, percent},
    visit::Visit,
};

const EPISODES_MAX: usize = 100;

pub struct Overlay {
    pub target: String,
    pub is_simulated: bool,
    /// The rows that a forecast is for, which are its model's and not the chart's.
    subject: String,
    /// The level of the forecast's intervals.
    level: Option<f64>,
    /// None for a model of single rows.
    forecast: Option<Result<Predictions>>,
    anomalies: Result<Anomalies>,
}

impl Overlay {
    pub fn of(visit: &mut Visit<'_>, job: String, stream: &str, rows: Rows) -> Result<Self> {
        let model = &visit.perform(OpenModel { job })?.model;
        let job = JobSettings { is_view: true, ..JobSettings::default() };
        let newest = Newest { at: rows.to.clone(), job: job.clone(), ..Newest::default() };
        let forecast = model
            .recipe
            .as_ref()
            .map(|_| visit.perform(PredictStream { model, stream: stream.into(), newest }));
        let TrainedOn { devices, filters, .. } = model.trained_on();
        let devices = if devices.is_empty() { "all devices".into() } else { devices.join(", ") };
        let conditions = String::from_iter(filters.iter().map(|own| format!(", where {own}")));
        Ok(Self {
            target: model.target.clone(),
            subject: devices + &conditions,
            is_simulated: model.provenance.trust == Trust::Simulated,
            level: model.interval.map(|interval| interval.level),
            forecast,
            anomalies: visit.perform(FindAnomalies {
                model,
                stream: stream.into(),
                span: Span { rows, job },
            }),
        })
    }

    fn points(&self) -> impl Iterator<Item = Point> {
        let forecasts = self.forecast.iter().flatten().filter(|own| own.classes.is_none());
        forecasts.flat_map(|own| &own.predictions).filter_map(|one| {
            let range = one.estimate.lower.zip(one.estimate.upper).map(Into::into);
            Some(Point {
                time: one.time?.as_microsecond(),
                value: one.estimate.prediction.as_f64()?,
                range,
            })
        })
    }

    /// Of the forecast.
    pub fn end(&self) -> Option<i64> {
        self.points().map(|point| point.time).max()
    }

    pub fn forecast_line(&self, end: i64) -> Option<Line> {
        let points = Vec::from_iter(self.points().filter(|point| point.time <= end));
        let interval = self.level.map(|level| format!(", with its {} interval", percent(level)));
        let name = format!("forecast for {}{}", self.subject, interval.unwrap_or_default());
        (!points.is_empty()).then_some(Line { name, points, is_forecast: true })
    }

    pub fn marks(&self) -> Vec<Mark> {
        let episodes = self.anomalies.iter().flat_map(|own| &own.episodes).take(EPISODES_MAX);
        Vec::from_iter(episodes.filter_map(|episode| {
            let device =
                episode.device.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
            let times = episode.from?.as_microsecond()..episode.to?.as_microsecond();
            Some(Mark { times, words: format!("anomaly{device}: {}", episode.reason) })
        }))
    }

    pub fn tables(&self, visit: &Visit<'_>) -> Markup {
        let mark =
            layout::simulated_mark(if self.is_simulated { Trust::Simulated } else { Trust::Local });
        html! {
            @if let Some(forecast) = &self.forecast {
                h2 { "Forecast of " (self.target) ", for " (self.subject) (mark) }
                @match forecast { Ok(forecast) => (forecast_table(visit, forecast)), Err(error) => (visit.page.error(error)) }
            }
            h2 { "Anomalies of " (self.target) (mark) }
            @match &self.anomalies { Ok(anomalies) => (anomaly_table(visit, anomalies)), Err(error) => (visit.page.error(error)) }
        }
    }
}

fn forecast_table(visit: &Visit<'_>, forecast: &Predictions) -> Markup {
    let is_class = forecast.classes.is_some();
    let head = html! { th { "For" } th.n { "Prediction" } th.n { @if is_class { "Probability" } @else { "Interval" } } };
    layout::table(
        "Forecast",
        head,
        html! { @for one in &forecast.predictions { tr {
            td { (one.time.map(|time| visit.time(time)).unwrap_or_default()) }
            td.n { @match &one.estimate.prediction {
                serde_json::Value::Number(own) => (own.as_f64().map(short).unwrap_or_default()),
                serde_json::Value::String(class) => (class),
                other => (other),
            } }
            td.n { @match (one.estimate.lower.zip(one.estimate.upper), one.estimate.probability) {
                (Some((lower, upper)), _) => { (short(lower)) " to " (short(upper)) },
                (None, Some(probability)) => (percent(probability)),
                (None, None) => "–",
            } }
        } } },
    )
}

fn anomaly_table(visit: &Visit<'_>, anomalies: &Anomalies) -> Markup {
    let episodes = &anomalies.episodes;
    if episodes.is_empty() {
        return html! { p.note { "There is none in this span." } };
    }
    let head = html! { th { "From" } th { "To" } th { "Device" } th { "What" } };
    let body = html! { @for episode in episodes.iter().take(EPISODES_MAX) { tr {
        @for time in [episode.from, episode.to] { td { (time.map(|time| visit.time(time)).unwrap_or_default()) } }
        td { (episode.device.as_deref().unwrap_or("all")) } td.prose { (episode.reason) }
    } } };
    html! {
        (layout::table("Anomalies", head, body))
        @if episodes.len() > EPISODES_MAX { p.note { "These are the gravest " (EPISODES_MAX) " of " (count(episodes.len() as u64)) "." } }
    }
}
