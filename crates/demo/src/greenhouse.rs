//! A made-up greenhouse: devices that seal a reading every ten minutes, and send it with an
//! ingest-only token, as a gateway would.

use std::f64::consts::TAU;

use priviot_api::{Client, Cloud};
use priviot_error::{Code, Result};
use priviot_frame::{BatchBuilder, Cell, Layout};
use priviot_owner::{Enrolment, Owner, parse_schema};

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

/// Returns a description of what it played.
pub fn play(owner: &mut Owner, stream: &str) -> Result<String> {
    let failed = |error: priviot_frame::Error| {
        Code::BadInput.error(format!("the simulated greenhouse failed: {error}"), "check the clock")
    };
    let schema = parse_schema(&FIELDS.map(String::from))?;
    let layout = Layout::new(&schema).map_err(failed)?;
    owner.add_stream(stream, &schema)?;
    let devices = owner.enrol(&Enrolment::new(stream, DEVICES.map(String::from).into()))?;
    let mut devices: Vec<_> =
        devices.into_iter().map(|device| (device.schema_version, device.into_sealer())).collect();
    let gateway = Client::new(owner.add_ingest_token()?);

    let (mut random, mut frame) = (fastrand::Rng::with_seed(1), Vec::new());
    let start = (priviot_host::unix_time().as_secs() / 86_400).saturating_sub(DAYS) * 86_400;
    for day in 0..DAYS {
        let (mut batch, sunshine) = (BatchBuilder::default(), 400.0 + 400.0 * random.f64());
        for second in (0..86_400).step_by(INTERVAL_SECONDS as usize) {
            for (version, sealer) in &mut devices {
                let mut payload = vec![*version];
                layout
                    .pack(
                        reading(start + day * 86_400 + second, sunshine, &mut random),
                        &mut payload,
                    )
                    .map_err(failed)?;
                sealer
                    .seal(&payload, &mut frame)
                    .and_then(|()| batch.push(None, &frame))
                    .map_err(failed)?;
            }
        }
        gateway.ingest(batch.batch())?;
    }
    Ok(format!(
        "{} simulated greenhouse sensors, a frame every 10 minutes for {DAYS} days",
        DEVICES.len()
    ))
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
