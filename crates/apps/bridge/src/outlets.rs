//! Where values go: the board, and the broker if there is one.

use std::{collections::HashSet, sync::Arc};

use priviot_error::Warning;

use crate::{
    board::{Board, Subject},
    broker::Broker,
};

const WARNINGS_REMEMBERED_MAX: usize = 10_000;

pub struct Outlets {
    pub board: Arc<Board>,
    pub broker: Option<Broker>,
    warned: HashSet<String>,
}

impl Outlets {
    pub fn new(board: Arc<Board>, broker: Option<Broker>) -> Self {
        Self { board, broker, warned: HashSet::new() }
    }

    /// Has the broker drop what it retains of a subject.
    pub fn withdraw(&mut self, stream: &str, device: Option<&str>, subject: &Subject) {
        let whose = Vec::from_iter([stream].into_iter().chain(device));
        self.broker.iter_mut().for_each(|broker| broker.withdraw(&whose, subject));
    }

    pub fn tend(&mut self) {
        let Some(broker) = &mut self.broker else { return };
        let is_new = broker.tend();
        self.board.report("broker", broker.problem());
        let all = is_new.then(|| self.board.lock().subjects.clone());
        for (stream, subjects) in all.iter().flatten() {
            subjects.keys().for_each(|device| self.show(stream, device.as_deref()));
        }
    }

    pub fn show(&mut self, stream: &str, device: Option<&str>) {
        if let Some(broker) = &mut self.broker {
            broker.show(
                &Vec::from_iter([stream].into_iter().chain(device)),
                &self.board.edit(stream, device, |subject| subject.clone()),
            );
        }
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = Warning>) {
        if self.warned.len() > WARNINGS_REMEMBERED_MAX {
            self.warned.clear();
        }
        for Warning { code, message } in
            warnings.into_iter().filter(|warning| self.warned.insert(warning.message.to_string()))
        {
            tracing::warn!(code = code.name(), cause = &*message, "readings are in doubt");
        }
    }
}
