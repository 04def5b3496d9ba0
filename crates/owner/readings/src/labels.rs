//! A query sees each label as a category, which follows the time of the row.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use priviot_catalogue::{Label, Stream};
use priviot_engine::{Selection, Timeline};
use priviot_error::name_key;
use priviot_learn::{Column, ColumnKind};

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

/// A label's timelines with indices into `levels`, which a model may have had before the label changed.
pub fn timelines_in(label: &Selection, levels: &[String]) -> Option<Vec<priviot_engine::Timeline>> {
    let mut timelines = label.timelines.clone()?;
    for (_, level) in timelines.iter_mut().flatten() {
        let name = level.and_then(|level| label.column.levels().get(level as usize));
        *level = name.and_then(|name| Some(levels.binary_search(name).ok()? as u32));
    }
    Some(timelines)
}
