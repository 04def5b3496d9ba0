//! Who did what and when, read from the signed log.

use jiff::Timestamp;
use priviot_error::{Code, Result};
use priviot_job::Digest;
use priviot_table::{Format, Value, Writer};
use serde::Serialize;

use crate::{
    Session,
    chain::{Action, Catalogue, Change, Role},
};

const NAMED_MAX: usize = 20;

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub entry: u64,
    /// By the member's clock.
    pub time: Timestamp,
    pub member: String,
    pub action: String,
    pub stream: String,
    pub detail: String,
    pub entry_digest: String,
}

fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    let more = if names.len() > NAMED_MAX {
        format!(" and {} more", names.len() - NAMED_MAX)
    } else {
        String::new()
    };
    names[..names.len().min(NAMED_MAX)].join(", ") + &more
}

/// An action, its streams and its details. None for the mechanics of keys.
fn describe(catalogue: &Catalogue, change: &Change) -> Option<(String, Vec<usize>, String)> {
    let device = |stream: usize, id| {
        Some(
            catalogue
                .streams
                .get(stream)?
                .senders
                .iter()
                .find(|sender| sender.id == id)?
                .device
                .as_str(),
        )
    };
    let (action, streams, detail) = match change {
        Change::MemberAdded(member) => {
            let streams = if let Role::Analyst(streams) = &member.role {
                streams.clone()
            } else {
                Vec::new()
            };
            ("member_added", streams, format!("{}, as {}", member.name, member.role.name()))
        }
        Change::RecoveryKeyAdded { .. } => (
            if catalogue.length == 0 { "catalogue_created" } else { "keys_rotated" },
            vec![],
            String::new(),
        ),
        Change::MemberRemoved { member, .. } => {
            ("member_removed", vec![], catalogue.members.get(*member)?.name.clone())
        }
        Change::AlertAdded { stream, alert } => ("alert_added", vec![*stream], alert.name.clone()),
        Change::AlertRemoved { stream, name } => ("alert_removed", vec![*stream], name.clone()),
        Change::BudgetSet { stream, total } => ("budget_set", vec![*stream], total.to_string()),
        Change::SizeStated { stream, size } => ("size_stated", vec![*stream], size.to_string()),
        Change::Disclosed { stream, disclosure } => {
            ("disclosed", vec![*stream], disclosure.to_string())
        }
        Change::RetentionSet { stream, seconds } => (
            "retention_set",
            vec![*stream],
            seconds.map_or("off".into(), |seconds| format!("{seconds} s")),
        ),
        Change::VersionAdded { stream, schema } => (
            "schema_added",
            vec![*stream],
            list(schema.fields.iter().map(|field| field.name.as_str())),
        ),
        Change::Labelled { stream, label } => (
            "labelled",
            vec![*stream],
            format!(
                "{}: {}={}",
                label.device,
                label.name,
                label.value.as_deref().unwrap_or_default()
            ),
        ),
        Change::SendersAdded { stream, import: None, senders, .. } => {
            ("enrolled", vec![*stream], list(senders.iter().map(|sender| sender.device.as_str())))
        }
        Change::ImportFinished { stream, import, senders } => {
            let import = catalogue
                .streams
                .get(*stream)?
                .imports
                .get(*import)
                .filter(|import| import.finished_at.is_none())?;
            (
                "imported",
                vec![*stream],
                format!(
                    "{}, {} rows",
                    import.file,
                    senders.iter().map(|(_, sealed)| sealed.rows).sum::<u64>()
                ),
            )
        }
        Change::SenderRevoked { stream, sender, .. } => {
            ("revoked", vec![*stream], device(*stream, *sender)?.into())
        }
        Change::AdopterNamed { stream, member } => {
            ("adopter_named", vec![*stream], catalogue.members.get(*member)?.name.clone())
        }
        Change::SendersAccepted { stream, senders } => {
            ("accepted", vec![*stream], list(senders.iter().filter_map(|id| device(*stream, *id))))
        }
        Change::SenderReplaced { stream, sender } => {
            ("rekeyed", vec![*stream], device(*stream, *sender)?.into())
        }
        Change::Erased { stream, cause, senders } => {
            let frames =
                senders.iter().fold(0_u64, |frames, erased| frames.saturating_add(erased.frames));
            let ids: std::collections::HashSet<_> =
                senders.iter().map(|erased| erased.sender).collect();
            let devices = catalogue
                .streams
                .get(*stream)?
                .senders
                .iter()
                .filter(|sender| ids.contains(&sender.id));
            let devices: std::collections::BTreeSet<_> =
                devices.map(|sender| sender.device.as_str()).collect();
            (
                "erased",
                vec![*stream],
                format!("{}: {frames} frames of {}", word(cause), list(devices)),
            )
        }
        Change::TimezoneSet { zone } => ("timezone_set", vec![], zone.clone()),
        Change::TokenIssued(hash) => ("token_issued", vec![], hash.id()),
        Change::TokenRevoked(hash) => ("token_revoked", vec![], hash.id()),
        Change::Republished { from } => ("republished", vec![], format!("from entry {from}")),
        Change::PolicySet(policy) => {
            ("trust_changed", vec![], serde_json::json!(policy).to_string())
        }
        Change::Queried { streams, action, engine, detail } => {
            return Some((word(action), streams.clone(), format!("{engine}; {detail}")));
        }
        _ => return None,
    };
    Some((action.into(), streams, detail))
}

impl Session {
    /// The streams that a member has brought to this joint job.
    pub fn streams_brought_to(&self, job: Digest) -> Result<Vec<usize>> {
        let start = format!("job {job}");
        let mut brought = Vec::new();
        self.replay(&mut |_, _, _, change| {
            if let Change::Queried { action: Action::Join, streams, detail, .. } = change
                && detail.starts_with(&start)
            {
                brought.extend(streams);
            }
        })?;
        Ok(brought)
    }

    pub fn audit_trail(&self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        let digests = self.replay(&mut |catalogue, author, time, change| {
            let Some((action, streams, detail)) = describe(catalogue, change) else { return };
            let names = streams
                .iter()
                .filter_map(|&index| Some(catalogue.streams.get(index)?.name.as_str()));
            events.push(Event {
                entry: catalogue.length,
                time: Timestamp::from_second(time).unwrap_or_default(),
                member: author.name.clone(),
                action,
                stream: list(names),
                detail,
                entry_digest: String::new(),
            });
        })?;
        for event in &mut events {
            event.entry_digest = digests[event.entry as usize].to_string();
        }
        Ok(events)
    }
}

impl Event {
    pub fn write_all(
        events: &[Self],
        out: impl std::io::Write,
        format: Format,
        escape_formulas: bool,
    ) -> std::io::Result<()> {
        let names = ["entry", "time", "member", "action", "stream", "detail", "entry_digest"]
            .map(String::from);
        let mut writer = Writer::new(out, format, &names, escape_formulas)?;
        for Self { entry, time, member, action, stream, detail, entry_digest } in events {
            let texts =
                [member, action, stream, detail, entry_digest].map(|text| Value::Text(text));
            writer.write_row(
                &[&[Value::Integer(*entry as i64), Value::Time(*time)][..], &texts].concat(),
            )?;
        }
        writer.finish()?.flush()
    }

    /// How many events an earlier export holds. It must be the start of these, to the byte.
    pub fn check_export(events: &[Self], exported: &[u8]) -> Result<usize> {
        let render = |count: usize, (format, escape)| {
            let mut text = Vec::new();
            Self::write_all(&events[..count], &mut text, format, escape)
                .map(|()| text)
                .unwrap_or_default()
        };
        for style in [(Format::Csv, true), (Format::Csv, false), (Format::Jsonl, false)] {
            let counts: Vec<_> = (1..=events.len()).collect();
            let count =
                1 + counts.partition_point(|&count| render(count, style).len() < exported.len());
            if count <= events.len() && render(count, style) == exported {
                return Ok(count);
            }
        }
        Err(Code::Tampered.error(
            "the file is not the start of this catalogue's audit trail",
            "it was edited or saved anew; compare it with `priviot audit export`",
        ))
    }
}
