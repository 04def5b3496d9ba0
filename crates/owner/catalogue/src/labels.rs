//! Dated labels on devices.

use std::collections::BTreeSet;

use jiff::Timestamp;
use priviot_error::{Code, Error, Result, name_key, setting::STREAM};
use serde::Serialize;

use crate::{
    Catalogue, Draft,
    chain::{Change, Label, check_name},
    fields,
};

#[derive(Clone, Debug, Serialize)]
pub struct LabelInfo {
    pub name: String,
    pub value: Option<String>,
    /// None for a label that has always held.
    pub from: Option<Timestamp>,
}

impl Catalogue {
    pub fn labels_of(&self, device: &str, stream: &str) -> Result<Vec<LabelInfo>> {
        let (_, stream) = self.stream(stream)?;
        let mut labels: Vec<_> =
            stream.labels.iter().filter(|label| label.device == device).collect();
        labels.sort_by_key(|label| (name_key(&label.name), label.from));
        let describe = |label: &Label| LabelInfo {
            name: label.name.clone(),
            value: label.value.clone(),
            from: Timestamp::from_microsecond(label.from).ok(),
        };
        Ok(labels.into_iter().map(describe).collect())
    }

    /// The one stream in which a device of this name has not been erased.
    pub fn stream_of_device(&self, name: &str, stream: Option<&str>) -> Result<String> {
        let standing: Vec<_> =
            self.senders_of(stream)?.filter(|(_, sender)| !sender.is_erased()).collect();
        let streams: BTreeSet<_> = standing
            .iter()
            .filter(|(_, sender)| sender.device == name)
            .map(|(stream, _)| *stream)
            .collect();
        match Vec::from_iter(streams)[..] {
            [stream] => Ok(stream.into()),
            [] => Err(Error::unknown_name(
                "device",
                name,
                BTreeSet::from_iter(standing.iter().map(|(_, sender)| sender.device.as_str())),
            )),
            _ => Err(Code::Ambiguous.error(
                format!("several streams have a device named {name:?}"),
                format!("say which, with {STREAM}"),
            )),
        }
    }
}

impl Draft<'_> {
    /// An assignment is `NAME=VALUE`, or `NAME=` to end a label. With no date, a device's first
    /// value of a label has always held, and a later one holds from now.
    pub fn label(
        &mut self,
        device: &str,
        stream: &str,
        assignment: &str,
        from: Option<Timestamp>,
    ) -> Result<()> {
        let (index, stream) = self.catalogue.stream(stream)?;
        let (name, value) = assignment.split_once('=').ok_or_else(|| {
            Code::Usage.error(
                format!("{assignment:?} is not a label"),
                "write NAME=VALUE, or NAME= to end one",
            )
        })?;
        let name = name.trim();
        let value = Some(value.trim()).filter(|value| !value.is_empty());
        check_name("label", name)?;
        value.map_or(Ok(()), |value| check_name("value", value))?;
        let is_same = |other: &str| name_key(other) == name_key(name);
        let columns = fields::merge(stream.schemas())?;
        if is_same("device") || columns.iter().any(|column| is_same(&column.name)) {
            return Err(Code::AlreadyExists
                .error(format!("{name:?} is the name of a field"), "give the label another name"));
        }
        let is_first =
            !stream.labels.iter().any(|label| label.device == device && is_same(&label.name));
        let from = from.or((!is_first).then(Timestamp::now));
        let label = Label {
            device: device.into(),
            name: name.into(),
            value: value.map(String::from),
            from: from.map_or(i64::MIN, |from| from.as_microsecond()),
        };
        self.changes.push(Change::Labelled { stream: index, label });
        Ok(())
    }
}
