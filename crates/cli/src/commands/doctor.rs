use std::{env, path::Path};

use priviot_error::Result;
use priviot_host::doctor::{Diagnosis, diagnose};

use crate::{context::Context, output};

pub fn run(context: &Context) -> Result<()> {
    let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    context.print(&diagnose(Path::new("/"), &path), text)
}

fn text(diagnosis: &Diagnosis) -> String {
    let mut text = String::new();
    for offer in &diagnosis.kinds {
        // Without the processor, the rest is beside the point.
        let shown = if offer.needs[0].found { &offer.needs[..] } else { &offer.needs[..1] };
        let rows = shown.iter().map(|need| match need.found {
            true => ["  found", need.what, ""],
            false => ["  missing", need.what, need.remedy],
        });
        let verdict = if offer.ready { "ready" } else { "not ready" };
        text += &format!("{}: {verdict}\n{}\n\n", offer.kind, output::table(rows, 3));
    }
    format!("{text}Next: {}", diagnosis.next)
}
