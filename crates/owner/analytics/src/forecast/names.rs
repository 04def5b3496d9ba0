//! Reads `[STREAM/][DEVICE.|LABEL=VALUE.]FIELD`. Names may hold any of those signs, so each way to
//! split one is tried against the catalogue.

use std::collections::BTreeSet;

use priviot_catalogue::{Catalogue, Stream, fields};
use priviot_error::{Code, Error, Result, name_key};
use priviot_learn::{Aggregate, Column, ColumnKind};
use priviot_model::{Derived, Signal};

pub struct Names<'a> {
    pub catalogue: &'a Catalogue,
    pub main: &'a str,
    /// If not empty, the only devices of the main stream.
    pub devices: &'a [String],
    /// They count as fields of the main stream.
    pub derived: &'a [Derived],
}

fn source(stream: Option<&str>, device: Option<&str>, column: &Column) -> Signal {
    let aggregate = if matches!(column.kind, ColumnKind::Category(_)) {
        Aggregate::Last
    } else {
        Aggregate::Mean
    };
    Signal {
        stream: stream.map(String::from),
        device: device.map(String::from),
        label: None,
        field: column.name.clone(),
        aggregate,
    }
}

impl Names<'_> {
    fn stream(&self, name: Option<&str>) -> Result<&Stream> {
        Ok(self.catalogue.stream(name.unwrap_or(self.main))?.1)
    }

    fn columns(&self, stream: Option<&str>) -> Result<Vec<Column>> {
        let mut columns = fields::merge(self.stream(stream)?.schemas())?;
        columns
            .extend(self.derived.iter().filter(|_| stream.is_none()).map(|own| own.column.clone()));
        Ok(columns)
    }

    pub fn kind(&self, signal: &Signal) -> Result<Option<ColumnKind>> {
        let mut columns = self.columns(signal.stream.as_deref())?.into_iter();
        Ok(columns.find(|column| column.name == signal.field).map(|column| column.kind))
    }

    fn devices(&self, name: Option<&str>) -> Result<BTreeSet<&str>> {
        let all = self.stream(name)?.visible_senders().filter(|sender| !sender.is_erased());
        Ok(all
            .filter(|sender| {
                name.is_some() || self.devices.is_empty() || self.devices.contains(&sender.device)
            })
            .map(|sender| sender.device.as_str())
            .collect())
    }

    /// Each number, bool and category of a stream: of each device, or of all together.
    pub fn all(&self, stream: Option<&str>, by_device: bool) -> Result<Vec<Signal>> {
        let stream = stream.filter(|stream| *stream != self.main);
        let mut columns = self.columns(stream)?;
        columns.retain(|column| !matches!(column.kind, ColumnKind::Time | ColumnKind::Text));
        let devices = self.devices(stream)?;
        let devices = if by_device && devices.len() > 1 {
            devices.into_iter().map(Some).collect()
        } else {
            vec![None]
        };
        Ok(devices
            .into_iter()
            .flat_map(|device| columns.iter().map(move |column| source(stream, device, column)))
            .collect())
    }

    pub fn one(&self, name: &str) -> Result<Signal> {
        let name = name.trim();
        let splits = name.match_indices('/').map(|(at, _)| (Some(&name[..at]), &name[at + 1..]));
        let mut found = Vec::new();
        for (stream, rest) in [(None, name)]
            .into_iter()
            .chain(splits.filter(|(stream, _)| self.stream(*stream).is_ok()))
        {
            found.extend(self.readings_of(stream.filter(|stream| *stream != self.main), rest)?);
        }
        match &found[..] {
            [] => {
                let mut known = [self.all(None, false)?, self.all(None, true)?].concat();
                known.dedup();
                let known = Vec::from_iter(known.iter().map(Signal::to_string));
                let mut error =
                    Error::unknown_name("field", name, known.iter().map(String::as_str));
                error.hint =
                    format!("{} (a name is [STREAM/][DEVICE.|LABEL=VALUE.]FIELD)", error.hint)
                        .into();
                Err(error)
            }
            [first, rest @ ..] if rest.is_empty() || name_key(&first.field) == name_key(name) => {
                Ok(first.clone())
            }
            _ => Err(Code::Ambiguous.error(
                format!("{name:?} can be read as fields of different devices or streams"),
                "label one of the devices, and write LABEL=VALUE.FIELD",
            )),
        }
    }

    /// A whole name may itself hold commas.
    pub fn list(&self, lists: &[String]) -> Result<Vec<Signal>> {
        let mut sources = Vec::new();
        for list in lists {
            match self.one(list) {
                Ok(source) => sources.push(source),
                Err(_) => {
                    for name in list.split(',').filter(|name| !name.trim().is_empty()) {
                        sources.push(self.one(name)?);
                    }
                }
            }
        }
        Ok(sources)
    }

    fn readings_of(&self, stream_name: Option<&str>, name: &str) -> Result<Vec<Signal>> {
        let stream = self.stream(stream_name)?;
        let columns = self.columns(stream_name)?;
        let column =
            |name: &str| columns.iter().find(|column| name_key(&column.name) == name_key(name));
        let mut found =
            Vec::from_iter(column(name).map(|column| source(stream_name, None, column)));
        for (who, column) in name
            .match_indices('.')
            .filter_map(|(at, _)| Some((&name[..at], column(&name[at + 1..])?)))
        {
            if stream.visible_senders().any(|sender| sender.device == who) {
                found.push(source(stream_name, Some(who), column));
            }
            let mut labels = stream
                .labels
                .iter()
                .filter_map(|label| Some((label.name.clone(), label.value.clone()?)));
            let label = labels.find(|(name, value)| {
                who.split_once('=').is_some_and(|(own, own_value)| {
                    name_key(own) == name_key(name) && own_value == value
                })
            });
            found.extend(
                label.map(|label| Signal {
                    label: Some(label),
                    ..source(stream_name, None, column)
                }),
            );
        }
        Ok(found)
    }
}

/// Whether `part` is `whole`, or is that field of some of its devices.
pub fn covers(whole: &Signal, part: &Signal) -> bool {
    let is_everyone = whole.device.is_none() && whole.label.is_none();
    (&whole.stream, &whole.field) == (&part.stream, &part.field)
        && (is_everyone || (&whole.device, &whole.label) == (&part.device, &part.label))
}
