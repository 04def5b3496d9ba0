//! Takes up changed seals and families while the links stay as they are, so no message is lost.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant, SystemTime},
};

use priviot_error::Result;
use priviot_service::Stop;

use crate::{Config, adoption::Adopter, intake::Intake, lock};

const LOOK_TIME: Duration = Duration::from_millis(500);
const ASK_HOME_TIME: Duration = Duration::from_secs(60);
const ASK_AGAIN_TIME: Duration = Duration::from_secs(2);

/// At SIGHUP, and when the settings or a stream's file change.
pub fn watch(mut config: Config, intake: &Intake, hangup: &AtomicBool, stop: &Stop) {
    let running_links = config.all_but_rules.clone();
    let mut loaded = Some(changes(&config));
    while !stop.is_due() {
        stop.pause(LOOK_TIME);
        let seen = Some(changes(&config));
        if !hangup.swap(false, Ordering::Relaxed) && seen == loaded {
            continue;
        }
        // After a failure it tries again each time, since a key file may be all that is missing.
        let reloaded = reload(&config.file, intake);
        loaded = seen.filter(|_| reloaded.is_ok());
        let problem = match reloaded {
            Ok(new) => {
                tracing::info!("read the settings again");
                config = new;
                let restart = "only [[seal]] and [[family]] change as it runs; restart the gateway";
                (config.all_but_rules != running_links).then(|| restart.to_owned())
            }
            Err(error) => Some(format!("{}; the earlier ones stay in force", error.cause)),
        };
        intake.report("settings", problem.as_deref());
    }
}

fn reload(file: &Path, intake: &Intake) -> Result<Config> {
    let config = Config::read(file)?;
    intake.replace_sealers(config.sealers()?);
    if let Some(adopter) = &intake.adopter {
        let mut adopter = lock(adopter);
        adopter.families.clone_from(&config.family);
        adopter.waiting_max = config.waiting_max as usize;
    }
    Ok(config)
}

fn changes(config: &Config) -> Vec<Option<SystemTime>> {
    let files = config.seal.iter().map(|seal| &seal.stream_file).chain([&config.file]);
    files.map(|file| file.metadata().and_then(|metadata| metadata.modified()).ok()).collect()
}

/// Each minute, and far more often while the store is away.
pub fn follow_owner(intake: &Intake, stop: &Stop) {
    let Some(adopter) = &intake.adopter else { return };
    while !stop.is_due() {
        let asked = Instant::now();
        Adopter::consult_home(adopter);
        stop.pause(ASK_AGAIN_TIME);
        while !stop.is_due() && asked.elapsed() < ASK_HOME_TIME && !lock(adopter).misses_home() {
            stop.pause(LOOK_TIME);
        }
    }
}
