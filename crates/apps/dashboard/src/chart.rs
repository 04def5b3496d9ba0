//! A time series as SVG: for each device, a line of means in a band from least to greatest.

use jiff::Timestamp;
use plotters::prelude::*;
use priviot_model::short;

pub const SIZE: (u32, u32) = (1100, 430);
/// Where the plot lies within the picture, for the script that zooms.
pub const PLOT: std::ops::Range<u32> = 70..SIZE.0 - 24;
/// The style sheet has the same, as `c0` and so on.
pub const COLOURS: [RGBColor; 8] = [
    RGBColor(0x2f, 0x81, 0xd8),
    RGBColor(0xe0, 0x7b, 0x1a),
    RGBColor(0x2e, 0xa0, 0x6b),
    RGBColor(0xc8, 0x4f, 0xa0),
    RGBColor(0x8a, 0x6f, 0xe0),
    RGBColor(0x1f, 0xa8, 0xb8),
    RGBColor(0xb0, 0x98, 0x20),
    RGBColor(0xd8, 0x50, 0x4f),
];
const GRID: RGBColor = RGBColor(225, 228, 232);
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// A time in microseconds, and the least, mean and greatest value from then on.
pub type Point = (i64, [f64; 3]);

/// Round times, at most nine of them.
fn ticks(times: &std::ops::Range<i64>) -> (Vec<i64>, &'static str) {
    let steps = [1, 5, 15, 60, 300, 900, 3_600, 10_800, 21_600, 43_200]
        .map(|seconds| seconds * SECOND)
        .into_iter()
        .chain((0..20).map(|doublings| DAY << doublings));
    let step =
        steps.into_iter().find(|step| (times.end - times.start) / step < 9).unwrap_or(DAY << 20);
    let format = match step {
        ..60_000_000 => "%H:%M:%S",
        60_000_000..DAY => "%b %d %H:%M",
        _ => "%Y-%m-%d",
    };
    (
        (times.start.div_euclid(step)..=times.end.div_euclid(step))
            .map(|index| index * step)
            .filter(|tick| times.contains(tick))
            .collect(),
        format,
    )
}

pub fn draw(
    lines: &[Vec<Point>],
    times: std::ops::Range<i64>,
    every: i64,
    is_simulated: bool,
) -> Option<String> {
    let values = priviot_model::extent(lines.iter().flatten().flat_map(|(_, values)| *values));
    if !(values.end - values.start).is_finite() {
        return None;
    }
    let (ticks, format) = ticks(&times);
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    builder
        .margin_top(12)
        .margin_right(SIZE.0 - PLOT.end)
        .x_label_area_size(34)
        .y_label_area_size(PLOT.start);
    let mut chart =
        builder.build_cartesian_2d(times.clone().with_key_points(ticks), values).ok()?;
    let label = |time: &i64| {
        Timestamp::from_microsecond(*time)
            .map(|time| time.strftime(format).to_string())
            .unwrap_or_default()
    };
    let mut mesh = chart.configure_mesh();
    mesh.light_line_style(TRANSPARENT)
        .bold_line_style(GRID)
        .axis_style(GRID)
        .label_style(("sans-serif", 16));
    mesh.x_label_formatter(&label)
        .y_labels(7)
        .y_label_formatter(&|value| short(*value))
        .draw()
        .ok()?;
    if is_simulated {
        let style = ("sans-serif", 110).into_font().color(&RED.mix(0.13));
        area.draw(&Text::new("SIMULATED", (310, 160), style)).ok()?;
    }
    for (points, colour) in lines.iter().zip(COLOURS) {
        let mut spacings = Vec::from_iter(points.windows(2).map(|pair| pair[1].0 - pair[0].0));
        spacings.sort_unstable();
        // A silence much longer than is usual for the device shows as a gap.
        let silence = 4 * spacings.get(spacings.len() / 2).unwrap_or(&every);
        for run in points.chunk_by(|a, b| b.0 - a.0 <= silence) {
            let edge = |part: usize| {
                run.iter().map(move |(time, values)| {
                    ((time + every / 2).clamp(times.start, times.end), values[part])
                })
            };
            chart
                .draw_series([Polygon::new(
                    Vec::from_iter(edge(0).chain(edge(2).rev())),
                    colour.mix(0.18).filled(),
                )])
                .ok()?;
            chart.draw_series(LineSeries::new(edge(1), colour.stroke_width(2))).ok()?;
            chart
                .draw_series(
                    edge(1)
                        .filter(|_| run.len() < 40)
                        .map(|point| Circle::new(point, 3, colour.filled())),
                )
                .ok()?;
        }
    }
    area.present().ok()?;
    drop((chart, area));
    Some(svg)
}
