//! People export the last 30 days every week. A row that the stream has already counts once.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use priviot_catalogue::{Catalogue, Origin, Sender, Stream};
use priviot_error::{
    Code, Doubt, Error, Result,
    setting::{DEVICE, ON_CONFLICT},
};
use priviot_table::Value;
use serde::Deserialize;

use super::{
    File, ImportRequest,
    known::{Difference, Known, Place},
};
use crate::{Erasure, Readings, Scope, erase::RowId, export, query::Query};

/// What becomes of a row for whose device and time the stream has other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    Keep,
    Replace,
    Both,
}

/// How a file's rows stand to the known ones.
#[derive(Default)]
struct Overlap {
    repeated: Vec<u64>,
    conflicts: Vec<Conflict>,
}

struct Conflict {
    row: u64,
    device: usize,
    time: i64,
    column: usize,
    rival: Place,
}

/// The imports that had landed when the files were compared with the stream.
pub(super) struct Compared(HashSet<usize>);

impl Compared {
    pub fn new(catalogue: &Catalogue, stream: &str) -> Self {
        let imports = catalogue
            .stream(stream)
            .into_iter()
            .flat_map(|(_, stream)| stream.imports.iter().enumerate());
        Self(
            imports
                .filter(|(_, import)| import.finished_at.is_some())
                .map(|(index, _)| index)
                .collect(),
        )
    }

    pub fn check_still_holds(&self, stream: &Stream, files: &[File]) -> Result<()> {
        for sender in &stream.senders {
            if let Origin::Import(import, Some(sealed)) = sender.origin
                && !self.0.contains(&import)
                && files.iter().any(|file| {
                    !file.import.again
                        && meets(file.times(), sealed.times)
                        && file.devices.contains(&sender.device)
                })
            {
                let cause = "another import brought rows of the same device and times meanwhile";
                return Err(Code::Conflict.error(cause, "nothing has landed; run this one again"));
            }
        }
        Ok(())
    }
}

fn meets(one: Option<(i64, i64)>, other: Option<(i64, i64)>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.0 <= other.1 && other.0 <= one.1)
}

impl File {
    /// In microseconds.
    pub(super) fn times(&self) -> Option<(i64, i64)> {
        self.table.times().map(|(first, last)| (first.as_microsecond(), last.as_microsecond()))
    }

    fn time_of(&self, values: &[Value<'_>]) -> Option<i64> {
        match values[self.table.time_column()?] {
            Value::Time(time) => Some(time.as_microsecond()),
            _ => None,
        }
    }

    fn refusal(&self, conflicts: &[Conflict], hint: &str) -> Error {
        let Conflict { device, time, column, .. } = conflicts[0];
        let cause = format!(
            "{}: {} rows have other values than the stream has for their device and time; the first is {:?} of {:?} at {}",
            self.import.file,
            conflicts.len(),
            self.table.columns()[column].name,
            self.devices[device],
            Timestamp::from_microsecond(time).unwrap_or_default()
        );
        Code::Ambiguous.error(cause, format!("nothing was added; {hint}"))
    }
}

impl Readings<'_> {
    /// Leaves out the rows that are not to be added, and returns the erasure of those that they replace.
    pub(super) fn settle_overlaps(
        &self,
        request: &ImportRequest,
        files: &mut [File],
    ) -> Result<Option<Erasure>> {
        if request.again {
            return Ok(None);
        }
        let mut replaced = Vec::new();
        for index in 0..files.len() {
            let (earlier, later) = files.split_at_mut(index);
            let file = &mut later[0];
            self.check_is_not_renamed(request, earlier, file)?;
            let overlap = self.compare(&request.stream, earlier, file, &file.devices)?;
            overlap.repeated.iter().for_each(|&row| file.left_out.insert(row));
            file.repeated_rows = overlap.repeated.len() as u64;
            settle_conflicts(
                request.on_conflict,
                &overlap.conflicts,
                earlier,
                file,
                &mut replaced,
            )?;
        }
        files.iter_mut().try_for_each(File::forget_idle_devices)?;
        let stream = self.catalogue().stream(&request.stream).ok().filter(|_| !replaced.is_empty());
        Ok(stream.map(|(index, stream)| Erasure::of_replaced_rows(index, stream, &replaced)))
    }

    /// A file's name stands for its device, but the next export of that device has another name.
    fn check_is_not_renamed(
        &self,
        request: &ImportRequest,
        earlier: &[File],
        file: &File,
    ) -> Result<()> {
        let stream = self.catalogue().stream(&request.stream).ok().map(|(_, stream)| stream);
        let imported =
            stream.into_iter().flat_map(|stream| stream.senders.iter().rev()).find_map(|sender| {
                match sender.origin {
                    Origin::Import(_, Some(sealed)) => Some((&sender.device, sealed.times)),
                    _ => None,
                }
            });
        let Some((device, times)) =
            earlier.last().map(|last| (&last.devices[0], last.times())).or(imported)
        else {
            return Ok(());
        };
        // The files of several sensors cover much the same times, and need no comparing.
        let has_moved_on = times
            .zip(file.times())
            .is_some_and(|(then, now)| (now.1 - then.1).abs() > (now.1 - now.0) / 1_000);
        let is_named_by_file = request.device.is_none() && file.table.device_column().is_none();
        if !is_named_by_file
            || *device == file.devices[0]
            || !has_moved_on
            || !meets(times, file.times())
        {
            return Ok(());
        }
        let Overlap { repeated, conflicts } =
            self.compare(&request.stream, earlier, file, std::slice::from_ref(device))?;
        if repeated.len() < 2 || repeated.len() < 4 * conflicts.len() {
            return Ok(());
        }
        Err(Code::Ambiguous.error(
            format!("{}: {} of its rows are those of device {device:?}, but its name would make it another device", file.import.file, repeated.len()),
            format!("pass {} to count them once, or {} if it is another", DEVICE.to(format!("{device:?}")), DEVICE.to(format!("{:?}", file.devices[0]))),
        ))
    }

    /// `devices` are the names under which the file's devices are looked for.
    fn compare(
        &self,
        stream: &str,
        earlier: &[File],
        file: &File,
        devices: &[String],
    ) -> Result<Overlap> {
        let places: HashMap<&str, usize> = devices.iter().map(String::as_str).zip(0..).collect();
        let mut known = Known::new(&file.table);
        self.add_stored_rows(stream, file, &places, &mut known)?;
        add_rows_of_files(earlier, file, &places, &mut known)?;
        let mut overlap = Overlap::default();
        if known.is_empty() {
            return Ok(overlap);
        }
        // A time may have several rows, so none is a conflict until all equal ones are paired.
        let mut unequal = Vec::new();
        file.for_each_row(|row, device, values| {
            let Some(time) = file.time_of(values) else { return Ok(()) };
            match known.claim_equal((device, time), values) {
                Ok(()) => overlap.repeated.push(row),
                Err(differences) => unequal.extend((!differences.is_empty()).then_some((
                    row,
                    device,
                    time,
                    differences,
                ))),
            }
            Ok(())
        })?;
        for (row, device, time, differences) in unequal {
            let rival = differences
                .iter()
                .find_map(|&Difference { row, column }| Some((known.claim(row)?, column)));
            overlap.conflicts.extend(rival.map(|(rival, column)| Conflict {
                row,
                device,
                time,
                column,
                rival,
            }));
        }
        Ok(overlap)
    }

    fn add_stored_rows(
        &self,
        stream: &str,
        file: &File,
        places: &HashMap<&str, usize>,
        known: &mut Known<'_>,
    ) -> Result<()> {
        let Some(((from, last), (_, found))) =
            file.table.times().zip(self.catalogue().stream(stream).ok())
        else {
            return Ok(());
        };
        let may_have_rows = |sender: &&Sender| match sender.origin {
            Origin::Import(_, sealed) => {
                meets(sealed.and_then(|sealed| sealed.times), file.times())
            }
            _ => !sender.is_erased(),
        };
        let senders = found.visible_senders().filter(|sender| places.contains_key(&*sender.device));
        let devices = HashSet::<_>::from_iter(
            senders.filter(may_have_rows).map(|sender| sender.device.clone()),
        );
        if devices.is_empty() {
            return Ok(());
        }
        let to = last.checked_add(SignedDuration::from_micros(1)).ok();
        let scope =
            Scope { from: Some(from), to, devices: Vec::from_iter(devices), ..Scope::of(stream) };
        let query = Query::new(self.catalogue(), &scope)?;
        let mappings = Vec::from_iter(query.schemas.iter().map(|schema| {
            known.mapping(
                schema.fields.iter().map(|field| (field.name.as_str(), field.unit.as_deref())),
            )
        }));
        let read = self.read_rows(&query, &|_| {}, &mut |layout, row| {
            let sender = query.parts[row.sender as usize].sender;
            let place =
                sender.import().map_or(Place::Live, |_| Place::Imported(RowId::of(sender.id, row)));
            let value = |slot: usize| export::value(&layout.slots()[slot], row.bytes);
            known.add(
                (places[&*sender.device], row.time),
                place,
                &mappings[row.layout as usize],
                value,
            )
        });
        read.map(drop)
    }
}

fn add_rows_of_files(
    earlier: &[File],
    file: &File,
    places: &HashMap<&str, usize>,
    known: &mut Known<'_>,
) -> Result<()> {
    for (index, other) in
        earlier.iter().enumerate().filter(|(_, other)| meets(other.times(), file.times()))
    {
        let devices =
            Vec::from_iter(other.devices.iter().map(|name| places.get(name.as_str()).copied()));
        if devices.iter().all(Option::is_none) {
            continue;
        }
        let mapping = known.mapping(
            other
                .table
                .columns()
                .iter()
                .map(|column| (column.name.as_str(), column.unit.as_deref())),
        );
        other.for_each_row(|row, device, values| {
            let time =
                other.time_of(values).filter(|&time| meets(Some((time, time)), file.times()));
            let Some(key) = devices[device].zip(time) else { return Ok(()) };
            known.add(key, Place::File { file: index, row }, &mapping, |column| values[column])
        })?;
    }
    Ok(())
}

fn settle_conflicts(
    choice: Option<OnConflict>,
    conflicts: &[Conflict],
    earlier: &mut [File],
    file: &mut File,
    replaced: &mut Vec<RowId>,
) -> Result<()> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let choice = choice.ok_or_else(|| {
        let hint = format!("pass {} to take the file's values, keep to keep the stream's, or both; or {DEVICE}, if the file is of another device", ON_CONFLICT.to("replace"));
        file.refusal(conflicts, &hint)
    })?;
    for conflict in conflicts {
        match (choice, conflict.rival) {
            (OnConflict::Both, _) => {}
            (OnConflict::Keep, _) => file.left_out.insert(conflict.row),
            (OnConflict::Replace, Place::Imported(row)) => replaced.push(row),
            (OnConflict::Replace, Place::File { file, row }) => earlier[file].left_out.insert(row),
            (OnConflict::Replace, Place::Live) => {
                return Err(file.refusal(
                    conflicts,
                    &format!(
                        "what a device has sealed cannot be replaced, so pass {}",
                        ON_CONFLICT.to("keep or both")
                    ),
                ));
            }
        }
    }
    let outcome = match choice {
        OnConflict::Keep => "are left out",
        OnConflict::Replace => "replace them",
        OnConflict::Both => "are added beside them",
    };
    let message =
        format!("{} rows have other values than the stream had, and {outcome}", conflicts.len());
    file.warnings.push(Doubt::ConflictingRows.warning(message));
    file.conflicting_rows = conflicts.len() as u64;
    Ok(())
}
