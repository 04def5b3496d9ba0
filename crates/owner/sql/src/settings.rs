//! What a client can read with `SHOW`, and change with `SET`.

use priviot_error::{Error, shown};

use crate::{Problem, Zone, fault::Result};

/// Also the name of the database.
pub const USER: &str = "priviot";
const TIME_ZONE: &str = "TimeZone";

/// Clients choose their statements by the version.
const FIXED: [(&str, &str); 13] = [
    ("server_version", "15.0"),
    ("server_version_num", "150000"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("search_path", "public"),
    ("transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("default_transaction_read_only", "on"),
    ("max_identifier_length", "1000"),
];
/// Drivers set these, and they change no result here.
const IGNORED: [&str; 4] =
    ["application_name", "extra_float_digits", "client_min_messages", "search_path"];

#[derive(Clone, Debug)]
pub struct Settings {
    pub zone: Zone,
    first_zone: Zone,
}

impl Settings {
    /// In UTC, unless a zone is named.
    pub fn new(timezone: Option<&str>) -> Result<Self, Error> {
        let zone = Zone::named(timezone.unwrap_or("UTC"))?;
        Ok(Self { first_zone: zone.clone(), zone })
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        FIXED.into_iter().chain([(TIME_ZONE, &*self.zone.name)])
    }

    /// With its name as PostgreSQL spells it.
    pub(crate) fn get(&self, name: &str) -> Result<(&'static str, &str)> {
        let found = self.all().find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::unknown_name("setting", name, self.all().map(|(own, _)| own)).into()
        })
    }

    /// With no value, it goes back to its first.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        if name.eq_ignore_ascii_case(TIME_ZONE) || name.eq_ignore_ascii_case("all") {
            self.zone = value.map_or_else(|| Ok(self.first_zone.clone()), Zone::named)?;
            return Ok(());
        }
        if IGNORED.iter().any(|own| own.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        let (name, fixed) = self.get(name)?;
        let letters = |text: &str| text.replace(['-', ',', ' '], "").to_lowercase();
        match value.filter(|value| !letters(fixed).starts_with(&letters(value))) {
            Some(value) => Err(Problem::Unsupported.fault(
                format!("{name} cannot be {}", shown(value)),
                format!("leave it at {fixed:?}"),
            )),
            None => Ok(()),
        }
    }
}
