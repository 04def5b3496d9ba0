//! The owner's side: making a share, and adding to it.

use std::path::PathBuf;

use jiff::Timestamp;
use priviot_abe::{Access, Appender, Authority, Policy};
use priviot_catalogue::Action;
use priviot_error::{
    Code, Doubt, Result, Warning, name_key,
    setting::{FROM, OUTPUT, TIMEZONE, TO},
};
use priviot_job::{Digest, decode, encode};
use priviot_model::Frames;
use priviot_readings::{Checked, Engine, Progress, Query, Readings, Scope};
use serde::Serialize;

use crate::{
    batch::Content,
    ledger::{Ledger, Novelty},
    projection::Projector,
};

pub struct ShareRequest {
    pub scope: Scope,
    /// Lists such as `a,b`. All, if empty.
    pub fields: Vec<String>,
    pub policy: Policy,
    pub path: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Shared {
    /// Added by this run.
    pub rows: u64,
    pub total_rows: u64,
    /// This run took no earlier row.
    pub from: Option<Timestamp>,
    pub parts: usize,
    /// The current keys that the policy admits.
    pub readers: Vec<String>,
    pub frames: Frames,
    pub warnings: Vec<Warning>,
}

impl ShareRequest {
    /// All that must stay the same for a share to grow. The times may move.
    fn digest(&self, catalogue: Digest, stream: usize, timezone: Option<&str>) -> Digest {
        let Scope { devices, filters, .. } = &self.scope;
        let fields = self.fields.iter().flat_map(|list| list.split(',')).map(name_key);
        let [devices, filters, fields] = [devices.clone(), filters.clone(), fields.collect()]
            .map(std::collections::BTreeSet::from_iter);
        let choice = (catalogue, stream, devices, filters, timezone, fields, self.policy.digest());
        Digest::of("priviot 1 share choice", &[&encode(&choice)])
    }
}

/// With no start of its own, a run keeps that of the last part. Nothing can take history back out.
fn continued(scope: &Scope, earlier: &[Ledger]) -> Result<Scope> {
    let kept = earlier.last().and_then(Ledger::start).filter(|_| scope.from.is_none());
    if let Some((start, _)) = kept.zip(scope.to).filter(|(start, end)| start >= end) {
        let cause = format!("the share goes on from {start}, which is not before {TO}");
        return Err(Code::Usage.error(cause, format!("pass {FROM} too, to add earlier rows")));
    }
    Ok(Scope { from: scope.from.or(kept), ..scope.clone() })
}

/// Makes the share, or adds the chosen rows that it lacks.
pub fn share(
    readings: &mut Readings<'_>,
    request: &ShareRequest,
    authority: &Authority,
    progress: &dyn Fn(Progress),
) -> Result<Shared> {
    readings.session().require_admin()?;
    let ShareRequest { scope, policy, path, .. } = request;
    let stream = readings.catalogue().stream(&scope.stream)?.0;
    let choice_in = |zone| request.digest(readings.catalogue().id, stream, zone);
    let zone = scope.timezone.as_deref();
    // Only a filter depends on the zone, so a share without one outlives a change of the home's.
    let choice = choice_in(zone.filter(|zone| *zone != "UTC" && !scope.filters.is_empty()));
    let (mut appender, earlier) = Appender::open(path, authority, Access::Policy(policy.clone()))?;
    let earlier = earlier.iter().map(|ledger| decode("the share's ledger", ledger));
    let earlier: Vec<Ledger> = earlier.collect::<Result<_>>()?;
    if earlier.iter().any(|ledger| ![choice, choice_in(zone)].contains(&ledger.choice)) {
        return Err(Code::AlreadyExists.error(
                format!("{} shares other rows or fields, or has another policy", path.display()),
                format!("repeat the flags that made it, with the {TIMEZONE} of that time, or name a new file with {OUTPUT}"),
            ));
    }
    let scope = &continued(scope, &earlier)?;
    let fields = if request.fields.is_empty() { "all".into() } else { request.fields.join(",") };
    let detail = format!("{}; fields: {fields}; policy: {policy}", scope.summary());
    readings.note_query(Action::Share, &[&scope.stream], Engine::Local, &detail)?;

    let mut query = Query::new(readings.catalogue(), scope)?;
    query.tell_senders_apart();
    let mut projector = Projector::new(&query, &request.fields)?;
    let mut novelty = Novelty::new(&query, choice, &earlier);
    let mut push = |content: &Content| appender.push(&encode(content));
    let Checked { frames, mut warnings, .. } =
        readings.read_rows(&query, progress, &mut |layout, row| {
            if projector.takes(row) && novelty.admit(row) {
                projector.add(layout, row, &mut push)?;
            }
            Ok(())
        })?;
    let ledger = novelty.into_ledger();
    if ledger.rows > 0 {
        projector.flush(&mut push)?;
        // Only the codes: the messages name devices, which the reader may not be meant to know.
        push(&Content::Doubts(warnings.iter().map(|warning| warning.code.to_string()).collect()))?;
        appender.finish(Timestamp::now().as_second().unsigned_abs(), &encode(&ledger))?;
    } else if earlier.is_empty() {
        let cause = "no row is chosen, so there is nothing to share";
        return Err(Code::NoResult.error(cause, "check the flags with `priviot export`"));
    }

    let readers: Vec<_> = authority.readers(policy).into_iter().map(String::from).collect();
    if readers.is_empty() {
        let message = "no current key meets the policy; `priviot abe list` shows their attributes";
        warnings.push(Doubt::NoReaders.warning(message));
    }
    Ok(Shared {
        rows: ledger.rows,
        total_rows: ledger.rows + earlier.iter().map(|ledger| ledger.rows).sum::<u64>(),
        from: scope.from,
        parts: earlier.len() + usize::from(ledger.rows > 0),
        readers,
        frames,
        warnings,
    })
}
