//! A made-up greenhouse: devices that seal a reading every ten minutes, and send it with an
//! ingest-only token, as a gateway would.

use std::f64::consts::TAU;

use priviot_api::Cloud;
use priviot_catalogue::{Enrolment, Session, Tokens, parse_schema};
use priviot_client::Client;
use priviot_error::{Code, Error, Result};
use priviot_frame::{BatchBuilder, Cell, Layout, Sealer};

pub const TARGET: &str = "water_use";
const DEVICES: [&str; 3] = ["north-bed", "middle-bed", "south-bed"];
const FIELDS: [&str; 6] = [
    "time:time",
    "temperature:i16,scale=0.01,unit=°C",
    "humidity:u8,scale=0.5,unit=%",
    "light:u16,unit=W/m²",
    "vent_open:bool",
    "water_use:u16,scale=0.1,unit=ml/h",
];
const DAYS: u64 = 7;
const INTERVAL_SECONDS: u64 = 600;

pub struct Greenhouse {
    layout: Layout,
    /// Each with its schema version.
    devices: Vec<(u8, Sealer)>,
    gateway: Client,
    random: fastrand::Rng,
}

fn failed(error: priviot_frame::Error) -> Error {
    Code::BadInput.error(format!("the simulated greenhouse failed: {error}"), "check the clock")
}

impl Greenhouse {
    /// Enrols its devices, and plays the week up to `end`, in Unix seconds.
    pub fn start(session: &mut Session, stream: &str, end: u64) -> Result<Self> {
        let schema = parse_schema(&FIELDS.map(String::from))?;
        session.commit(|draft| draft.add_stream(stream, &schema))?;
        let enrolment = Enrolment::new(stream, DEVICES.map(String::from).into());
        let devices = session.commit(|draft| draft.enrol(&enrolment, None))?;
        let mut greenhouse = Self {
            layout: Layout::new(&schema).map_err(failed)?,
            devices: devices
                .into_iter()
                .map(|device| (device.schema_version, device.into_sealer()))
                .collect(),
            gateway: Client::new(Tokens::of(session).issue_for_ingest()?),
            random: fastrand::Rng::with_seed(1),
        };
        greenhouse
            .play((end.saturating_sub(DAYS * 86_400)..end).step_by(INTERVAL_SECONDS as usize))
            .map(|()| greenhouse)
    }

    pub fn description() -> String {
        format!(
            "{} simulated greenhouse sensors, a frame every 10 minutes for {DAYS} days",
            DEVICES.len()
        )
    }

    /// Sends one reading of each device for each time.
    pub fn play(&mut self, times: impl IntoIterator<Item = u64>) -> Result<()> {
        let mut batch = BatchBuilder::default();
        let mut frame = Vec::new();
        for time in times {
            let sunshine = 400.0 + 400.0 * fastrand::Rng::with_seed(time / 86_400 % DAYS).f64();
            for (bed, (version, sealer)) in self.devices.iter_mut().enumerate() {
                let mut payload = vec![*version];
                // The southern beds get more of the sun.
                self.layout
                    .pack(
                        reading(time, sunshine * (0.7 + 0.3 * bed as f64), &mut self.random),
                        &mut payload,
                    )
                    .map_err(failed)?;
                sealer
                    .seal(&payload, &mut frame)
                    .and_then(|()| batch.push(None, &frame))
                    .map_err(failed)?;
            }
        }
        self.gateway.ingest(batch.batch()).map(drop)
    }
}

/// Plants drink more in light, in warmth, in dry air and in a draught.
fn reading(time: u64, sunshine: f64, random: &mut fastrand::Rng) -> [Cell<'static>; 6] {
    let mut noise = |size: f64| size * (random.f64() + random.f64() + random.f64() - 1.5);
    let daylight = (-(TAU * (time % 86_400) as f64 / 86_400.0).cos()).max(0.0);
    let light = daylight * (sunshine + noise(150.0));
    let temperature = 17.0 + light / 70.0 + noise(3.0);
    let humidity = 82.0 - light / 35.0 + noise(9.0);
    let vent_open = temperature + noise(2.0) > 23.0;
    let water_use = 90.0 + 0.2 * light + 3.0 * temperature - humidity
        + 12.0 * f64::from(vent_open)
        + noise(12.0);
    let time = Cell::Time(i128::from(time) * 1_000_000_000);
    [
        time,
        Cell::Number(temperature),
        Cell::Number(humidity),
        Cell::Number(light),
        Cell::Bool(vent_open),
        Cell::Number(water_use),
    ]
}
