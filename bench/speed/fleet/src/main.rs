//! `priviot-bench-fleet HOME STREAM DEVICES FRAMES FIELDS INTERVAL_SECONDS`
//!
//! Devices send in turn, one reading to a frame. The last field, `y`, is the sum of the others and
//! some noise. With an interval of zero, readings have no time.

use std::{env, error::Error};

use priviot_api::Spans;
use priviot_catalogue::{Enrolment, parse_schema};
use priviot_frame::{BatchBuilder, Cell, Layout};
use priviot_sdk::{Owner, Unattended};

const END_SECONDS: u64 = 1_800_000_000;
const BATCH_BYTES: usize = 4 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [home, stream, numbers @ ..] = &arguments[..] else {
        return Err("too few arguments".into());
    };
    let numbers: Vec<u64> =
        numbers.iter().map(|number| number.parse()).collect::<Result<_, _>>()?;
    let [devices, frames, fields, interval] = numbers[..] else {
        return Err("it takes four numbers".into());
    };

    let mut specifications = Vec::from_iter((interval > 0).then(|| "time:time".to_owned()));
    specifications.extend((1..fields).map(|field| format!("x{field}:f64")).chain(["y:f64".into()]));
    let schema = parse_schema(&specifications)?;
    let mut session = Owner::at(home).take_session(&Unattended)?;
    let layout = Layout::new(&schema)?;
    session.commit(|draft| draft.add_stream(stream, &schema))?;
    let enrolment =
        Enrolment::new(stream, (0..devices).map(|device| format!("device-{device}")).collect());
    let enrolled = session.commit(|draft| draft.enrol(&enrolment, None))?;
    let mut sealers: Vec<_> = enrolled.into_iter().map(|device| device.into_sealer()).collect();

    let mut random = fastrand::Rng::with_seed(1);
    let mut batch = BatchBuilder::default();
    let mut frame = Vec::new();
    for remaining in (1..=frames).rev() {
        let time = (interval > 0)
            .then_some(Cell::Time(i128::from(END_SECONDS - remaining * interval) * 1_000_000_000));
        for sealer in &mut sealers {
            let mut values: Vec<f64> = (0..fields).map(|_| random.f64() - 0.5).collect();
            values[fields as usize - 1] = values.iter().sum::<f64>() + 1.0;
            let mut payload = vec![1];
            layout
                .pack(time.into_iter().chain(values.into_iter().map(Cell::Number)), &mut payload)?;
            sealer.seal(&payload, &mut frame)?;
            batch.push(None, &frame)?;
            if batch.bytes() >= BATCH_BYTES {
                session.cloud().ingest(batch.batch())?;
                batch.clear();
            }
        }
    }
    session.cloud().ingest(batch.batch())?;
    // This compacts, as a server would have done in the background by the time of a query.
    session.cloud().inventory(Spans { spans: Vec::new() })?;
    Ok(())
}
