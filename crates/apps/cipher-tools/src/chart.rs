//! The benchmark as bars: a row of panels for each message length.

use plotters::{coord::Shift, prelude::*};
use priviot_error::{Code, Result};

use crate::bench::{Report, Row, Timing};

const PROCESS: RGBColor = RGBColor(31, 97, 141);
const WORKER: RGBColor = RGBColor(202, 96, 17);
const WIDTH: u32 = 1100;
const HEADER_HEIGHT: u32 = 60;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Report {
    /// An SVG document.
    pub fn chart(&self) -> Result<String> {
        let groups: Vec<_> =
            self.rows.chunk_by(|a, b| a.message_bytes == b.message_bytes).collect();
        let bars = groups.iter().map(|rows| rows.len()).max().unwrap_or(0) as u32;
        let height = HEADER_HEIGHT + groups.len() as u32 * (90 + 28 * bars);
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        self.draw(&area, &groups).map_err(|error| {
            Code::NoResult.error(format!("cannot draw the chart: {error}"), "leave out --chart")
        })?;
        drop(area);
        Ok(svg)
    }

    fn draw(&self, area: &Area<'_>, groups: &[&[Row]]) -> Drawn {
        area.fill(&WHITE)?;
        let (header, body) = area.split_vertically(HEADER_HEIGHT);
        let legend = [(PROCESS, 10, "this process".into()), (WORKER, 32, self.worker_label())];
        for (colour, top, label) in legend {
            header.draw(&Rectangle::new([(16, top), (40, top + 14)], colour.filled()))?;
            header.draw(&Text::new(label, (48, top), ("sans-serif", 17)))?;
        }
        for (panels, rows) in body.split_evenly((groups.len().max(1), 2)).chunks(2).zip(groups) {
            panel(&panels[0], "Encrypt", rows, |row| &row.encrypt)?;
            panel(&panels[1], "Decrypt", rows, |row| &row.decrypt)?;
        }
        area.present()
    }
}

fn panel(area: &Area<'_>, verb: &str, rows: &[Row], timing: fn(&Row) -> &Timing) -> Drawn {
    let times = rows.iter().map(timing).flat_map(|time| [time.process_ns, time.worker_ns]);
    let low = 10f64.powf(times.clone().fold(f64::INFINITY, f64::min).max(2.0).log10().ceil() - 1.0);
    let high = 10f64.powf(times.fold(low, f64::max).log10().floor() + 1.0);
    // The first cipher is at the top, and each is centred on a whole number.
    let mut chart = ChartBuilder::on(area)
        .caption(format!("{verb} {} bytes", rows[0].message_bytes), ("sans-serif", 19))
        .margin(8)
        .margin_right(36)
        .x_label_area_size(44)
        .y_label_area_size(110)
        .build_cartesian_2d((low..high).log_scale(), 0.5 - rows.len() as f64..0.5)?;
    let name = |position: &f64| {
        let row = rows.get(-position.round() as usize).filter(|_| position.fract() == 0.0);
        row.map_or("", |row| row.cipher.name()).to_owned()
    };
    (chart.configure_mesh().disable_y_mesh().max_light_lines(0))
        .label_style(("sans-serif", 15))
        .y_labels(rows.len() + 1)
        .y_label_formatter(&name)
        .x_labels(6)
        .x_label_formatter(&|time| format!("{time:.0}"))
        .x_desc("nanoseconds a message (logarithmic)")
        .draw()?;
    chart.draw_series((0..).zip(rows).flat_map(|(index, row)| {
        let centre = -f64::from(index);
        let time = timing(row);
        [(time.process_ns, 0.38, PROCESS), (time.worker_ns, -0.38, WORKER)].map(
            |(time, side, colour)| {
                Rectangle::new([(low, centre), (time.max(low), centre + side)], colour.filled())
            },
        )
    }))?;
    Ok(())
}
