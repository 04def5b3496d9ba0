//! Seals the messages of families, and first enrols the device or adds the field that one needs.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use priviot_error::{Code, Error, Result, name_key};
use priviot_frame::{BatchBuilder, Field, FieldType, Layout, Schema, SenderId};
use zeroize::Zeroizing;

use super::{
    Family, Home, NAME_BYTES_MAX,
    announcements::Announcements,
    arrival::Arrival,
    family::Source,
    fields::FIELDS_MAX,
    holding::{HoldingKey, ReleasingKey},
    key_path, save_key, save_versions, versions_path,
};
use crate::{
    admission::{Found, Rejection, admit},
    journal::Group,
    key_file::{KEY_NOT_SAVED, StoredChain},
    lock, now_ms,
    readings::{Packed, Reading},
};

/// The reason for a message that needs the store and cannot be held, so the broker must keep it.
pub const NOT_HELD: &str = "not_held";
const NOT_ADOPTED: &str = "not_adopted";
/// After a failure the home is left alone for this long, so that known devices are not held up.
const RETRY_TIME: Duration = Duration::from_secs(10);

pub struct Adopter {
    home: Arc<dyn Home>,
    state: PathBuf,
    pub families: Vec<Family>,
    pub waiting_max: usize,
    /// The owner has erased or revoked these, so their messages are ignored.
    ended: HashSet<SenderId>,
    announced: Announcements,
    streams: HashMap<String, Stream>,
    chains: HashMap<PathBuf, StoredChain>,
    holding_key: Option<HoldingKey>,
    releasing_key: Option<ReleasingKey>,
    /// While the store does not answer, only `consult_home` waits for it, and no link does.
    away: Option<Error>,
    /// By what was asked of the home.
    failures: HashMap<Need, Failure>,
}

/// The newest version of a stream in which a row needs nothing but its time.
struct Stream {
    version: u8,
    fields: Vec<Field>,
    paths: Vec<String>,
    layout: Layout,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Need {
    Device { stream: String },
    Fields { stream: String },
    Release,
}

struct Failure {
    error: Error,
    since: Instant,
}

impl Stream {
    fn of(versions: &[Schema]) -> Option<Self> {
        let is_usable = |schema: &Schema| {
            let mut places = schema.fields.iter().enumerate();
            places.all(|(place, field)| field.optional || schema.time_field == Some(place))
        };
        let index = versions.iter().rposition(is_usable)?;
        let fields = versions[index].fields.clone();
        Some(Self {
            version: u8::try_from(index + 1).ok()?,
            paths: fields.iter().map(|field| name_key(&field.name)).collect(),
            layout: Layout::new(&versions[index]).ok()?,
            fields,
        })
    }
}

/// Whether it is the store's or the disk's fault, and no refusal of the device or the field.
fn is_passing(error: &Error) -> bool {
    use Code::{Conflict, Io, Rollback, Tampered, TrustRefused, Unavailable, Withheld};
    matches!(
        error.code,
        Unavailable | Io | Conflict | TrustRefused | Rollback | Withheld | Tampered
    )
}

impl Adopter {
    pub fn new(
        home: Arc<dyn Home>,
        state: PathBuf,
        families: Vec<Family>,
        waiting_max: usize,
    ) -> Result<Self> {
        Ok(Self {
            holding_key: HoldingKey::load(&state)?,
            announced: Announcements::load(&state),
            home,
            state,
            families,
            waiting_max,
            ended: HashSet::new(),
            streams: HashMap::new(),
            chains: HashMap::new(),
            releasing_key: None,
            away: None,
            failures: HashMap::new(),
        })
    }

    /// Learns which senders have ended, and gets the key to held messages. It holds the lock only
    /// between its calls, and while the store is away the last answers stand.
    pub fn consult_home(shared: &Mutex<Self>) {
        let adopter = lock(shared);
        let home = adopter.home.clone();
        let state = adopter.state.clone();
        let known = adopter.releasing_key.clone();
        drop(adopter);
        let key = home.ended_senders().and_then(|ended| {
            lock(shared).ended = ended;
            match known {
                Some(key) => key.deposit(&*home).map(|()| key),
                None => ReleasingKey::fetch(&*home, &state),
            }
        });
        let mut adopter = lock(shared);
        adopter.away = key.as_ref().err().filter(|error| error.code == Code::Unavailable).cloned();
        match key {
            Ok(key) => {
                adopter.holding_key = Some(key.holding_key());
                adopter.releasing_key = Some(key);
                adopter.failures.retain(|_, failure| failure.error.code != Code::Unavailable);
            }
            Err(error) if adopter.away.is_none() => {
                tracing::warn!(%error, "the gateway's home cannot be consulted");
            }
            Err(_) => {}
        }
    }

    pub fn misses_home(&self) -> bool {
        self.away.is_some()
    }

    /// Whether the message is an announcement.
    pub fn learn(&mut self, topic: &str, payload: &[u8]) -> bool {
        self.announced.learn(topic, payload)
    }

    /// A message that needs the store while that is away is encrypted and held.
    pub fn take(
        &mut self,
        topic: &str,
        payload: &[u8],
        arrived: Timestamp,
        group: &mut Group,
        can_hold: impl FnOnce() -> bool,
    ) -> Result<Found, Rejection> {
        // An empty message only clears a retained one.
        let source = Source::of(&self.families, topic).filter(|_| !payload.is_empty());
        let Some(source) = source else { return Ok(Found::OtherEvent) };
        if source.device.len() > NAME_BYTES_MAX {
            let detail = format!("the device's name in {topic:?} exceeds {NAME_BYTES_MAX} bytes");
            return Err(Rejection::new(NOT_ADOPTED, detail));
        }
        let mut reading = Reading::from_message(payload, arrived)?;
        let values = source.quantities(&mut reading, &self.announced);
        if values.len() > FIELDS_MAX {
            return Err(Rejection::new(
                "too_large",
                format!("{topic:?} has over {FIELDS_MAX} values"),
            ));
        }
        let arrival = Arrival {
            stream: source.family.stream.clone(),
            device: source.device.into(),
            time: reading.time,
            values,
        };
        match self.provide_for(&arrival) {
            Err(error) if is_passing(&error) => {
                let not_held = |why: &str| {
                    let detail = format!("{}, and a new sensor or field {why}", error.cause);
                    Rejection::new(NOT_HELD, detail)
                };
                let key = self.holding_key.as_ref().ok_or_else(|| not_held("has no key yet"))?;
                if !can_hold() {
                    return Err(not_held("has no more room to wait in"));
                }
                group.held.push(key.encrypt(&arrival).map_err(|_| not_held("has no sound key"))?);
                Ok(Found::Frames)
            }
            provided => self.seal(&arrival, provided, &mut group.frames),
        }
    }

    pub fn save_announcements(&mut self) {
        if let Err(error) = self.announced.save_if_changed(&self.state) {
            tracing::warn!(%error, "the sensors' units are not saved");
        }
    }

    pub fn can_release(&self) -> bool {
        let stands =
            |failure: &Failure| failure.since.elapsed() < RETRY_TIME && is_passing(&failure.error);
        self.releasing_key.is_some() && self.away.is_none() && !self.failures.values().any(stands)
    }

    /// Seals all of the held messages, and says what became of each. If that has to wait, it adds
    /// nothing to `batch`, and [`Self::can_release`] is false for a while.
    pub fn release(
        &mut self,
        held: &[Vec<u8>],
        batch: &mut BatchBuilder,
    ) -> Option<Vec<Result<Found, Rejection>>> {
        let key = self.releasing_key.as_ref()?;
        let arrivals = Vec::from_iter(held.iter().filter_map(|held| key.decrypt(held)));
        let mut frames = BatchBuilder::default();
        let sealed = self.seal_all(&arrivals, &mut frames);
        let mut outcomes = self.note(Need::Release, sealed).ok()?;
        batch.append(frames.batch());
        let lost = "a held message is damaged, or the store has lost its share of the key";
        outcomes.resize_with(held.len(), || Err(Rejection::new(NOT_ADOPTED, lost)));
        Some(outcomes)
    }

    /// Asks for all that is needed first, since a frame that is sealed and dropped shows as a gap.
    fn seal_all(
        &mut self,
        arrivals: &[Arrival],
        batch: &mut BatchBuilder,
    ) -> Result<Vec<Result<Found, Rejection>>> {
        let provide = |arrival| match self.provide_for(arrival) {
            Err(error) if is_passing(&error) => Err(error),
            provided => Ok(provided),
        };
        let provided = arrivals.iter().map(provide).collect::<Result<Vec<_>>>()?;
        let seal = |(arrival, provided)| match self.seal(arrival, provided, batch) {
            Err(rejection) if rejection.reason == KEY_NOT_SAVED => {
                Err(Code::Io.error(rejection.detail, "check the state folder's disk"))
            }
            found => Ok(found),
        };
        arrivals.iter().zip(provided).map(seal).collect()
    }

    /// Why a new device or field was last not taken on, while that is recent or messages are held.
    pub fn problem(&self, is_holding: bool) -> Option<&str> {
        let recent =
            self.failures.values().filter(|failure| failure.since.elapsed() < 6 * RETRY_TIME);
        let errors = recent.map(|failure| &failure.error);
        errors.chain(self.away.iter().filter(|_| is_holding)).map(|error| &*error.cause).min()
    }

    /// The device comes first, so that one that is refused adds no field.
    fn provide_for(&mut self, arrival: &Arrival) -> Result<()> {
        let Arrival { stream, device, values, .. } = arrival;
        let key = key_path(&self.state, stream, device);
        if !self.chains.contains_key(&key) {
            if !key.exists() {
                if values.iter().all(|(quantity, _)| quantity.kind.is_none()) {
                    return Ok(());
                }
                let waiting_max = self.waiting_max;
                let need = Need::Device { stream: stream.clone() };
                let file = self.ask(need, |home| home.enrol(stream, device, waiting_max))?;
                save_key(&self.state, stream, device, &file)?;
                tracing::info!(stream, device, "adopted; it waits for `priviot device accept`");
            }
            self.chains.insert(key.clone(), StoredChain::open(key.clone())?);
        }
        if self.ended.contains(&self.chains[&key].sender) {
            return Ok(());
        }
        if !self.streams.contains_key(stream) && !self.load_stream(stream) {
            self.add_fields(stream, &[])?;
        }
        let mut fields = self.streams[stream].fields.clone();
        let known = fields.len();
        arrival.places(&mut fields);
        if fields.len() > known { self.add_fields(stream, &fields[known..]) } else { Ok(()) }
    }

    fn load_stream(&mut self, name: &str) -> bool {
        let json = std::fs::read(versions_path(&self.state, name)).unwrap_or_default();
        let stream = Stream::of(&serde_json::from_slice::<Vec<Schema>>(&json).unwrap_or_default());
        stream.map(|stream| self.streams.insert(name.into(), stream)).is_some()
    }

    fn add_fields(&mut self, name: &str, fields: &[Field]) -> Result<()> {
        let (versions, stream) = self.ask(Need::Fields { stream: name.into() }, |home| {
            let versions = home.add_fields(name, fields)?;
            let stream = Stream::of(&versions)
                .filter(|own| usize::from(own.version) == versions.len() || fields.is_empty());
            let stream = stream.ok_or_else(|| {
                let cause = format!("stream {name:?} has a field that is not optional");
                Code::Usage.error(cause, "give the family another stream")
            })?;
            Ok((versions, stream))
        })?;
        self.streams.insert(name.into(), stream);
        save_versions(&self.state, name, &versions)
    }

    fn ask<T>(&mut self, need: Need, ask: impl FnOnce(&dyn Home) -> Result<T>) -> Result<T> {
        let stands = |(own, failure): &(&Need, &Failure)| {
            failure.since.elapsed() < RETRY_TIME && (**own == need || is_passing(&failure.error))
        };
        if let Some((_, failure)) = self.failures.iter().find(stands) {
            return Err(failure.error.clone());
        }
        let answer = self.away.clone().map_or_else(|| ask(&*self.home), Err);
        self.away = answer.as_ref().err().filter(|error| error.code == Code::Unavailable).cloned();
        self.note(need, answer)
    }

    fn note<T>(&mut self, need: Need, answer: Result<T>) -> Result<T> {
        match &answer {
            Ok(_) => self.failures.remove(&need),
            Err(error) => {
                self.failures.insert(need, Failure { error: error.clone(), since: Instant::now() })
            }
        };
        answer
    }

    /// As much as there are a key and fields for. `provided` says why there may not be.
    fn seal(
        &mut self,
        arrival: &Arrival,
        provided: Result<()>,
        batch: &mut BatchBuilder,
    ) -> Result<Found, Rejection> {
        let refusal = provided.err().map(|error| {
            Rejection::new(
                NOT_ADOPTED,
                format!("{:?}: {}; {}", arrival.device, error.cause, error.hint),
            )
        });
        let chain = self.chains.get_mut(&key_path(&self.state, &arrival.stream, &arrival.device));
        let chain = chain.filter(|chain| !self.ended.contains(&chain.sender));
        let Some((chain, stream)) = chain.zip(self.streams.get(&arrival.stream)) else {
            return refusal.map_or(Ok(Found::OtherEvent), Err);
        };
        let mut reading = Reading { time: arrival.time, values: BTreeMap::new() };
        let mut left_out = None;
        for ((quantity, value), place) in
            arrival.values.iter().zip(arrival.places(&mut stream.fields.clone()))
        {
            match place.filter(|place| *place < stream.fields.len()) {
                // In a text, a word for "no value" would pass for a value.
                Some(place)
                    if quantity.kind.is_some()
                        || !matches!(stream.fields[place].kind, FieldType::Text { .. }) =>
                {
                    reading.values.insert(stream.paths[place].clone(), value.clone());
                }
                None if quantity.kind.is_some() => {
                    let detail =
                        format!("stream {:?} has no room for {:?}", arrival.stream, quantity.name);
                    left_out = Some(Rejection::new("does_not_fit", detail));
                }
                _ => {}
            }
        }
        let left_out = left_out.map(|no_room| refusal.unwrap_or(no_room));
        let mut payload = Zeroizing::new(vec![stream.version]);
        let found = match reading.pack(&stream.layout, &stream.paths, &mut payload)? {
            Packed::Nothing => return left_out.map_or(Ok(Found::OtherEvent), Err),
            Packed::Row => left_out.map_or(Found::Frames, Found::FramesWithout),
            Packed::RowWithout(misfit) => Found::FramesWithout(misfit),
        };
        admit(&chain.seal(&payload, now_ms() / 1000)?, batch).map(|()| found)
    }
}
