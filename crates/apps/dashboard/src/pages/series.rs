//! One field over time. The engine sums the readings into a few hundred periods, however many they are.

use std::{collections::BTreeMap, num::NonZeroU64, ops::Range};

use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use priviot_attest::Trust;
use priviot_error::Result;
use priviot_learn::Period;
use priviot_sdk::{
    Rows, Unattended,
    statistics::{JobSettings, Statistics, Stats},
};

use super::{Visit, no_streams, or_error};
use crate::{
    chart,
    layout::{self, choice, count, entry},
};

const PERIODS: i64 = 500;
const DAY: i64 = 86_400_000_000;
/// No shorter time is drawn.
const SPAN_MIN: i64 = 1_000_000;
const LISTED_MAX: usize = 2_000;

pub(super) fn link(fields: &[(&str, &str)]) -> String {
    format!(
        "series?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
    )
}

fn time(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or(if microseconds < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

pub(super) fn render(mut visit: Visit<'_>) -> Result<Markup> {
    let Some((streams, stream)) = visit.streams()? else { return Ok(no_streams()) };
    let fields = visit.catalogue()?.numeric_fields(&stream.name)?;
    let devices = Vec::from_iter(std::collections::BTreeSet::from_iter(
        visit.owner.readings(&Unattended)?.standing_devices(&stream.name).1.map(String::from),
    ));
    let Some(field) =
        fields.iter().find(|field| *field == visit.form.get("field")).or(fields.first())
    else {
        return Ok(layout::empty("This stream has no number to draw.", "priviot stream show"));
    };
    let device = devices.iter().find(|device| *device == visit.form.get("device"));
    let by_device = device.is_some() || devices.len() <= chart::COLOURS.len();
    let request = Stats {
        stream: stream.name.clone(),
        rows: Rows {
            devices: device.into_iter().cloned().collect(),
            timezone: Some("UTC".into()),
            ..Rows::default()
        },
        fields: vec![field.clone()],
        by: Vec::from_iter(by_device.then(|| "device".into())),
        no_quantiles: true,
        job: JobSettings { is_view: true, ..JobSettings::default() },
        ..Stats::default()
    };
    let plain = |names: &'_ [String]| names.iter().take(LISTED_MAX).cloned().collect::<Vec<_>>();
    let pairs = |label, name, names: Vec<String>, first: Option<(&str, &str)>, chosen| {
        choice(
            label,
            name,
            first.into_iter().chain(names.iter().map(|name| (&**name, &**name))),
            chosen,
        )
    };
    Ok(html! {
        form.controls data-follows="stream field device" {
            (pairs("Stream", "stream", streams, None, &stream.name))
            (pairs("Field", "field", plain(&fields), None, field))
            (pairs("Device", "device", plain(&devices), Some(("", "all")), device.map_or("", String::as_str)))
            (entry("From", "from", visit.form.get("from"), "24h or 2026-03-01"))
            (entry("To", "to", visit.form.get("to"), "now"))
            button { "Show" }
        }
        (or_error(figure(&mut visit, request)))
    })
}

/// Narrows an open range down to the readings, and sums them over it. None if there are none.
fn summarise(
    visit: &mut Visit<'_>,
    request: &mut Stats,
) -> Result<Option<(Statistics, Range<i64>, i64)>> {
    let bound = |name| {
        visit.form.filled(name).map(|text| priviot_table::parse_moment(text, None)).transpose()
    };
    let from = bound("from")?;
    let to = bound("to")?;
    // As times, since "24h" would mean another one in each round.
    request.rows.from = from.map(|time| time.to_string());
    request.rows.to = to.map(|time| time.to_string());
    let from = from.map(|time| time.as_microsecond());
    let to = to.map(|time| time.as_microsecond());
    let period = |times: &Range<i64>| ((times.end - times.start) / PERIODS).max(SPAN_MIN / PERIODS);
    let mut every = from.zip(to).map_or(DAY, |(from, to)| period(&(from..to)));
    loop {
        request.every = NonZeroU64::new(every as u64).map(Period::Microseconds);
        let statistics = visit.perform(request.clone())?;
        let starts =
            || statistics.groups.iter().filter_map(|group| Some(group.start?.as_microsecond()));
        let Some((first, last)) = starts().min().zip(starts().max()) else { return Ok(None) };
        let times = from.unwrap_or(first)..to.unwrap_or(last + every);
        if (every / 2..=every * 2).contains(&period(&times)) {
            return Ok(Some((statistics, times, every)));
        }
        every = period(&times);
    }
}

fn figure(visit: &mut Visit<'_>, mut request: Stats) -> Result<Markup> {
    let found = summarise(visit, &mut request)?;
    let stream = &*request.stream;
    let field = &*request.fields[0];
    let device = request.rows.devices.first().map_or("", String::as_str);
    let all = link(&[("stream", stream), ("field", field), ("device", device)]);
    let nothing = html! { div.empty { p { "No reading of this field lies in that time." } a href=(all) { "Show all" } } };
    let Some((statistics, times, every)) = found else { return Ok(nothing) };
    let mut lines = BTreeMap::<_, Vec<chart::Point>>::new();
    let mut readings = 0;
    for (group, summary) in
        statistics.groups.iter().filter_map(|group| Some((group, group.fields.values().next()?)))
    {
        if let (Some(start), Some(least), Some(mean), Some(most)) =
            (group.start, summary.min, summary.mean, summary.max)
        {
            lines
                .entry(group.device.as_deref().unwrap_or("all devices"))
                .or_default()
                .push((start.as_microsecond(), [least, mean, most]));
            readings += summary.count;
        }
    }
    let (names, lines): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    let trust = statistics.provenance.trust;
    let Some(svg) = chart::draw(&lines, times.clone(), every, trust == Trust::Simulated) else {
        return Ok(nothing);
    };
    let span = times.end - times.start;
    let moved = |start: i64, end: i64| {
        let [from, to] = [times.start + span / 4 * start, times.end + span / 4 * end]
            .map(|bound| format!("{:.3}", time(bound)));
        link(&[
            ("stream", stream),
            ("field", field),
            ("device", device),
            ("from", &from),
            ("to", &to),
        ])
    };
    let moves = [
        ("ArrowLeft", "← Earlier", moved(-2, -2)),
        ("+", "+ Zoom in", moved(1, -1)),
        ("-", "− Zoom out", moved(-2, 2)),
        ("ArrowRight", "Later →", moved(2, 2)),
        ("0", "All", all),
    ];
    Ok(html! {
        figure.card {
            div.bar {
                ul.legend { @for (index, name) in names.iter().enumerate() { li.{ "c" (index) } { (name) } } }
                div.moves { @for (key, label, link) in moves { a href=(link) data-key=(key) { (label) } } }
            }
            div #chart tabindex="0" role="img" aria-label={ (field) " over time. Plus and minus zoom, and the arrows move." }
                data-from=(times.start / 1_000) data-to=(times.end / 1_000) data-left=(f64::from(chart::PLOT.start) / f64::from(chart::SIZE.0)) data-right=(f64::from(chart::PLOT.end) / f64::from(chart::SIZE.0)) {
                (PreEscaped(svg)) div #selection hidden {}
            }
            figcaption.bar {
                span.note { (count(readings)) " readings: the mean and range of each " (priviot_model::age(every as f64 / 1e6)) ", in UTC. Drag to zoom." }
                (layout::trust(trust))
            }
        }
        (layout::warnings(&statistics.warnings))
    })
}
