//! How many bytes of application payload one LoRaWAN uplink carries.

use std::{fmt, str::FromStr};

use priviot_error::{Code, Error, Result, setting::TAG_BYTES};
use priviot_frame::{HEADER_BYTES, Suite};

/// By data rate, with no repeater and no MAC command in the header. Zero marks a rate that cannot
/// be used. AS923 and AU915 have the 400 ms dwell limit, under which a device starts.
const REGIONS: [(&str, &[u8]); 9] = [
    ("EU868", &[51, 51, 51, 115, 242, 242, 242, 242]),
    ("US915", &[11, 53, 125, 242, 242]),
    ("AU915", &[0, 0, 11, 53, 125, 242, 242]),
    ("AU915-NODWELL", &[51, 51, 51, 115, 242, 242, 242]),
    ("AS923", &[0, 0, 11, 53, 125, 242, 242, 242]),
    ("EU433", &[51, 51, 51, 115, 242, 242, 242, 242]),
    ("IN865", &[51, 51, 51, 115, 242, 242, 0, 242]),
    ("KR920", &[51, 51, 51, 115, 242, 242]),
    ("RU864", &[51, 51, 51, 115, 242, 242, 242, 242]),
];

/// A region and a data rate, written as `EU868:DR0`.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    region: &'static str,
    limits: &'static [u8],
    data_rate: usize,
}

impl Link {
    pub fn payload_bytes_max(self) -> usize {
        self.limits[self.data_rate].into()
    }

    /// How many rows fit in one frame. Not even one is an error that says what would fit.
    pub fn rows_per_frame(self, row_bytes: usize, suite: Suite) -> Result<usize> {
        let limit = self.payload_bytes_max();
        let frame_bytes = |tag_bytes: usize| HEADER_BYTES + 1 + row_bytes + tag_bytes;
        let needed = frame_bytes(suite.tag_bytes());
        if let Some(spare) = limit.checked_sub(needed) {
            return Ok(1 + spare / row_bytes.max(1));
        }
        let mut remedies = Vec::new();
        let faster = |&rate: &usize| usize::from(self.limits[rate]) >= needed;
        if let Some(rate) = (self.data_rate..self.limits.len()).find(faster) {
            remedies.push(format!("use DR{rate} or faster"));
        }
        let mut tags = suite.cipher().tag_lengths().iter().rev();
        if let Some(tag) = tags.find(|&&tag| frame_bytes(tag.into()) <= limit) {
            remedies.push(format!("pass {}", TAG_BYTES.to(tag)));
        }
        if let Some(room @ 1..) = limit.checked_sub(needed - row_bytes) {
            remedies.push(format!("shrink the row to {room} bytes"));
        }
        if remedies.is_empty() {
            remedies.push("use a faster data rate and a shorter row".into());
        }
        Err(Code::Limit.error(
            format!("a frame of one row has {needed} bytes, and {self} carries at most {limit}"),
            remedies.join(", or "),
        ))
    }
}

impl FromStr for Link {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let upper = text.trim().to_ascii_uppercase();
        let parts = upper.rsplit_once("DR").and_then(|(region, rate)| {
            Some((region.trim_end_matches([':', '-', '/', '_', ' ']), rate.parse().ok()?))
        });
        let (name, data_rate): (&str, usize) = parts.ok_or_else(|| {
            let cause = format!("{text:?} is not a LoRaWAN region and data rate");
            Code::Usage.error(cause, "write it like EU868:DR0")
        })?;
        let Some(&(region, limits)) = REGIONS.iter().find(|(region, _)| *region == name) else {
            return Err(Error::unknown_name("LoRaWAN region", name, REGIONS.map(|(name, _)| name)));
        };
        if limits.get(data_rate).is_none_or(|&limit| limit == 0) {
            let usable = (0..limits.len()).filter(|&rate| limits[rate] > 0);
            let usable: Vec<String> = usable.map(|rate| format!("DR{rate}")).collect();
            return Err(Code::Usage.error(
                format!("no uplink limit is known for DR{data_rate} in {region}"),
                format!("choose one of: {}", usable.join(", ")),
            ));
        }
        Ok(Self { region, limits, data_rate })
    }
}

impl fmt::Display for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} DR{}", self.region, self.data_rate)
    }
}
