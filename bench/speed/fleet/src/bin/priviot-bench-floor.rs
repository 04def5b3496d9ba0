//! `priviot-bench-floor HOME STREAM`
//!
//! Reads a stream's frames and authenticates them, and does nothing else. No job can take less.

use std::{env, error::Error};

use priviot_readings::{Query, Readings, Scope};
use priviot_sdk::{Owner, Unattended};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [home, stream] = &arguments[..] else { return Err("it takes a home and a stream".into()) };
    let mut session = Owner::at(home).take_session(&Unattended)?;
    let readings = Readings::of(&mut session);
    let scope = Scope::of(stream);
    let checked = readings.survey(&Query::new(readings.catalogue(), &scope)?)?;
    println!("{}", checked.frames);
    Ok(())
}
