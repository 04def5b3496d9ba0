//! The user of a command: a bar for progress, and questions on the terminal.

use std::{
    cell::RefCell,
    io::{IsTerminal, stdin},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use priviot_error::{Code, Result, Warning, printable};
use priviot_sdk::{Passphrase, Progress, User, jobs::JobDescription};
use zeroize::Zeroizing;

use crate::{
    context::{AUTHORITY_PASSPHRASE, HOME_PASSPHRASE, secret},
    output,
};

#[derive(Default)]
pub struct Terminal {
    pub assumes_yes: bool,
    /// Otherwise warnings come last, where a long result does not push them off the screen.
    pub warns_at_once: bool,
    bar: RefCell<Option<ProgressBar>>,
    warnings: RefCell<Vec<Warning>>,
    /// So that none is typed twice.
    passphrases: RefCell<Vec<(Passphrase, Option<Zeroizing<String>>)>>,
}

/// It shows only on a terminal, and is gone when it is dropped.
fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{spinner} {msg} {wide_bar} {human_pos}/{human_len} {elapsed}",
    );
    let bar = ProgressBar::new(1)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    // A remote solver reports nothing while it works on rows that it holds.
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

impl Terminal {
    pub fn end_progress(&self) {
        self.bar.take();
    }

    fn flush(&self) {
        self.end_progress();
        output::warn_all(&self.warnings.take());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.flush();
    }
}

impl User for Terminal {
    fn progress(&self, Progress { stage, done, total }: Progress) {
        let mut shown = self.bar.borrow_mut();
        let bar = shown.get_or_insert_with(bar);
        bar.set_message(stage);
        bar.set_length(total.max(done));
        bar.set_position(done);
    }

    fn warn(&self, warning: &Warning) {
        self.warnings.borrow_mut().push(warning.clone());
        if self.warns_at_once {
            self.flush();
        }
    }

    fn confirm(&self, consequence: &str) -> Result<()> {
        self.flush();
        if self.assumes_yes {
            return Ok(());
        }
        consequence.lines().for_each(|line| output::note(&printable(line)));
        let mut answer = String::new();
        if stdin().is_terminal() {
            output::note("Type yes to go on:");
            // An answer that cannot be read is no yes.
            let _ = stdin().read_line(&mut answer);
        }
        (answer.trim() == "yes").then_some(()).ok_or_else(|| {
            Code::Usage.error("nothing was done, since it was not confirmed", "pass --yes")
        })
    }

    fn consent(&self, job: &JobDescription) -> Result<()> {
        self.confirm(&explanation(job))
    }

    fn passphrase(&self, which: Passphrase) -> Result<Option<Zeroizing<String>>> {
        let mut known = self.passphrases.borrow_mut();
        if let Some((_, passphrase)) = known.iter().find(|(kind, _)| *kind == which) {
            return Ok(passphrase.clone());
        }
        let passphrase = match which {
            Passphrase::Home => secret(HOME_PASSPHRASE, "Passphrase: ")?,
            Passphrase::Authority => secret(AUTHORITY_PASSPHRASE, "The authority's passphrase: ")?,
        };
        known.push((which, passphrase.clone()));
        Ok(passphrase)
    }
}

pub fn explanation(job: &JobDescription) -> String {
    let rows = job.parties.iter().cloned().map(|party| {
        let name = if party.this_home { format!("{} (you)", party.name) } else { party.name };
        [name, party.brings, if party.receives { "yes" } else { "no" }.into(), party.fingerprint]
    });
    let lines = Vec::from_iter(job.explanation.iter().map(|line| printable(line))).join("\n");
    let place = if job.simulated {
        "\nIt runs in the SIMULATOR, where the server's operator can read every input."
    } else {
        ""
    };
    format!(
        "{lines}{place}\n\n{}",
        output::listing(["party", "brings", "gets the result", "card"], rows, "")
    )
}

/// For work that is no request.
pub fn with_progress<T>(work: impl FnOnce(&dyn Fn(Progress)) -> T) -> T {
    let terminal = Terminal::default();
    work(&|progress| terminal.progress(progress))
}
