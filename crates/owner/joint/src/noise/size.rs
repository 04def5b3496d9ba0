//! How large a stream counts as, wherever a private job or study is refused for its size.
//!
//! The other parties see who joins, and they choose the terms. So terms are held only against the
//! size that an admin has stated, which is no secret. The true size is held only against that
//! statement or against fixed bounds, which no other party can move. Noise could not stand in for
//! the statement: one unit may have any number of rows, and a count good enough to judge a job
//! costs as much as the job.

use std::{collections::HashSet, num::NonZeroU64};

use priviot_catalogue::{Catalogue, Origin, StatedSize};
use priviot_error::{Code, Error, Result};
use priviot_privacy::Protected;

/// Where nothing is stated, a stream counts as small for its noise, and as large for its memory.
const DEVICES_ASSUMED: u64 = 100;
const DEVICES_MAX_DEFAULT: u64 = 10_000;
const ROWS_ASSUMED: u64 = 10_000;
const ROWS_MAX_DEFAULT: u64 = 1_000_000;
/// Below these it counts as one unit, so that a handful of sensors spends no budget on noise.
const DEVICES_FEW: usize = 20;
const ROWS_FEW: u64 = 100;

/// For the keys, schemas and labels of a job's input.
const INPUT_BYTES_FIXED: u64 = 6 << 20;
const INPUT_BYTES_PER_DEVICE: u64 = 1 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Measure {
    Devices,
    Rows,
}

pub(crate) struct PublicSize<'a> {
    pub stream: &'a str,
    stated: StatedSize,
    has_few_devices: bool,
    has_few_rows: bool,
}

impl Measure {
    /// A column has at most as many values as there are rows.
    pub fn of(protects: &Protected) -> Self {
        if *protects == Protected::Device { Self::Devices } else { Self::Rows }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Devices => "devices",
            Self::Rows => "rows",
        }
    }

    /// The command that states it.
    pub fn command(self) -> &'static str {
        match self {
            Self::Devices => "`priviot budget set STREAM --devices N`",
            Self::Rows => "`priviot budget set STREAM --rows N`",
        }
    }
}

impl<'a> PublicSize<'a> {
    pub fn of(catalogue: &Catalogue, stream: &'a str) -> Result<Self> {
        let senders = catalogue.senders_of(Some(stream))?.map(|(_, sender)| sender);
        let senders = Vec::from_iter(senders.filter(|sender| !sender.is_erased()));
        let devices = HashSet::<_>::from_iter(senders.iter().map(|sender| &sender.device));
        // A live device may have sent any number.
        let rows = senders.iter().map(|sender| match sender.origin {
            Origin::Import(_, sealed) => Some(sealed.map_or(0, |sealed| sealed.rows)),
            _ => None,
        });
        Ok(Self {
            stream,
            stated: catalogue.budget(stream)?.size,
            has_few_devices: devices.len() < DEVICES_FEW,
            has_few_rows: rows.sum::<Option<u64>>().is_some_and(|rows| rows < ROWS_FEW),
        })
    }

    fn stated(&self, measure: Measure) -> Option<u64> {
        match measure {
            Measure::Devices => self.stated.devices,
            Measure::Rows => self.stated.rows,
        }
        .map(NonZeroU64::get)
    }

    /// What the noise is held against.
    pub fn assumed(&self, measure: Measure) -> u64 {
        self.stated(measure).unwrap_or(match measure {
            Measure::Devices if self.has_few_devices => 1,
            Measure::Devices => DEVICES_ASSUMED,
            Measure::Rows if self.has_few_rows => 1,
            Measure::Rows => ROWS_ASSUMED,
        })
    }

    /// What the memory must hold.
    pub fn most(&self, measure: Measure) -> u64 {
        self.stated(measure).unwrap_or(match measure {
            Measure::Devices => DEVICES_MAX_DEFAULT,
            Measure::Rows => ROWS_MAX_DEFAULT,
        })
    }

    pub fn input_bytes_max(&self) -> u64 {
        let of_devices = self.most(Measure::Devices).saturating_mul(INPUT_BYTES_PER_DEVICE);
        of_devices.saturating_add(INPUT_BYTES_FIXED)
    }

    pub fn require_within(&self, measure: Measure, count: u64) -> Result<()> {
        let most = self.most(measure);
        if count <= most {
            return Ok(());
        }
        Err(self.outgrown(
            measure,
            format!("{count} {}, and counts as having up to {most}", measure.name()),
        ))
    }

    pub fn require_input_within(&self, bytes: u64) -> Result<()> {
        if bytes <= self.input_bytes_max() {
            return Ok(());
        }
        let devices = (bytes - INPUT_BYTES_FIXED).div_ceil(INPUT_BYTES_PER_DEVICE);
        Err(self.outgrown(
            Measure::Devices,
            format!("keys and labels that take the room of {devices} devices"),
        ))
    }

    fn outgrown(&self, measure: Measure, brought: String) -> Error {
        Code::Limit.error(
            format!("{:?} brings {brought}; no budget was spent", self.stream),
            format!(
                "have an admin state a round number well above that, with {}",
                measure.command()
            ),
        )
    }
}
