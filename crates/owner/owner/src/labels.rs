//! Dated labels on devices. A query sees each as a category, which follows the time of the row.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use priviot_engine::{Selection, Timeline};
use priviot_error::{Code, Error, Result, name_key, setting::STREAM};
use priviot_learn::{Column, ColumnKind};
use serde::Serialize;

use crate::{
    Owner,
    catalogue::{Change, Label, Stream, check_name},
    fields,
};

#[derive(Clone, Debug, Serialize)]
pub struct LabelInfo {
    pub name: String,
    pub value: Option<String>,
    /// None for a label that has always held.
    pub from: Option<Timestamp>,
}

/// One selection for each label. `devices` are the query's, each with its stream.
pub fn selections(devices: &[(&Stream, &str)]) -> Vec<Selection> {
    let mut by_device: HashMap<_, Vec<&Label>> = HashMap::new();
    for stream in devices.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).map(|same| same[0].0) {
        stream.labels.iter().for_each(|label| {
            by_device.entry((&stream.name, label.device.as_str())).or_default().push(label)
        });
    }
    let mut by_name: BTreeMap<_, Vec<(usize, &Label)>> = BTreeMap::new();
    for (device, (stream, name)) in
        devices.iter().enumerate().take(if by_device.is_empty() { 0 } else { usize::MAX })
    {
        let labels = by_device.get(&(&stream.name, *name)).into_iter().flatten();
        labels.for_each(|label| {
            by_name.entry(name_key(&label.name)).or_default().push((device, label))
        });
    }
    let selection = |mut labels: Vec<(usize, &Label)>| {
        let levels = Vec::from_iter(
            labels.iter().filter_map(|(_, label)| label.value.clone()).collect::<BTreeSet<_>>(),
        );
        let name = labels[0].1.name.clone();
        let mut timelines = vec![Timeline::new(); devices.len()];
        // Stable, so that of two labels with one date the later entry holds.
        labels.sort_by_key(|(_, label)| label.from);
        for (device, label) in labels {
            timelines[device].push((
                label.from,
                label
                    .value
                    .as_ref()
                    .and_then(|value| Some(levels.binary_search(value).ok()? as u32)),
            ));
        }
        let column = Column::new(name, ColumnKind::Category(levels));
        Selection { timelines: Some(timelines), ..Selection::of(column) }
    };
    by_name.into_values().map(selection).collect()
}

impl Owner {
    /// Each assignment is `NAME=VALUE`, or `NAME=` to end a label. With no date, a device's first
    /// value of a label has always held, and a later one holds from now.
    pub fn label(
        &mut self,
        device: &str,
        stream: Option<&str>,
        assignments: &[String],
        from: Option<Timestamp>,
    ) -> Result<Vec<LabelInfo>> {
        let name = self.stream_of_device(device, stream)?;
        if !assignments.is_empty() {
            self.commit(|draft| {
                let (index, stream) = draft.catalogue.stream(&name)?;
                let columns = fields::merge(stream.schemas())?;
                for assignment in assignments {
                    let (name, value) = (assignment
                        .split_once('=')
                        .map(|(name, value)| (name.trim(), value.trim())))
                    .ok_or_else(|| {
                        Code::Usage.error(
                            format!("{assignment:?} is not a label"),
                            "write NAME=VALUE, or NAME= to end one",
                        )
                    })?;
                    check_name("label", name)?;
                    Some(value)
                        .filter(|value| !value.is_empty())
                        .map_or(Ok(()), |value| check_name("value", value))?;
                    if columns
                        .iter()
                        .map(|column| name_key(&column.name))
                        .chain(["device".into()])
                        .any(|taken| taken == name_key(name))
                    {
                        return Err(Code::AlreadyExists.error(
                            format!("{name:?} is the name of a field"),
                            "give the label another name",
                        ));
                    }
                    let is_first = !stream.labels.iter().any(|label| {
                        label.device == device && name_key(&label.name) == name_key(name)
                    });
                    let from = from
                        .or((!is_first).then(Timestamp::now))
                        .map_or(i64::MIN, |from| from.as_microsecond());
                    let label = Label {
                        device: device.into(),
                        name: name.into(),
                        value: (!value.is_empty()).then(|| value.into()),
                        from,
                    };
                    draft.changes.push(Change::Labelled { stream: index, label });
                }
                Ok(())
            })?;
        }
        let mut labels: Vec<_> = self
            .catalogue()
            .stream(&name)?
            .1
            .labels
            .iter()
            .filter(|label| label.device == device)
            .collect();
        labels.sort_by_key(|label| (name_key(&label.name), label.from));
        let describe = |label: &Label| LabelInfo {
            name: label.name.clone(),
            value: label.value.clone(),
            from: Timestamp::from_microsecond(label.from).ok(),
        };
        Ok(labels.into_iter().map(describe).collect())
    }

    /// The one stream in which a device of this name has not been erased.
    pub(crate) fn stream_of_device(&self, name: &str, stream: Option<&str>) -> Result<String> {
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
