//! Doubts about a result that still stands.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Message;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub code: Doubt,
    pub message: Message,
}

macro_rules! doubts {
    ($($variant:ident = $name:literal,)*) => {
        /// What a warning is about, for programs to match on. Every format holds it by name.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum Doubt {
            $($variant,)*
            /// One that another release wrote into a model file or a receipt.
            Unknown(String),
        }

        impl Doubt {
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Unknown(name) => name,
                }
            }
        }

        #[cfg(test)]
        const NAMES: &[&str] = &[$($name,)*];

        impl From<String> for Doubt {
            fn from(name: String) -> Self {
                match name.as_str() {
                    $($name => Self::$variant,)*
                    _ => Self::Unknown(name),
                }
            }
        }
    };
}

doubts! {
    AddedAfterRevocation = "added_after_revocation",
    Attestation = "attestation",
    Autocorrelated = "autocorrelated",
    BelowBaseline = "below_baseline",
    BelowNoChange = "below_no_change",
    ClockRestarted = "clock_restarted",
    ClonedDevice = "cloned_device",
    ClosedParts = "closed_parts",
    Collinear = "collinear",
    ConflictingRows = "conflicting_rows",
    ConvertedUnit = "converted_unit",
    DamagedReceipt = "damaged_receipt",
    DecimalMark = "decimal_mark",
    DecryptedAtHome = "decrypted_at_home",
    EarlierContribution = "earlier_contribution",
    EmptyEpochs = "empty_epochs",
    ErasedKeys = "erased_keys",
    FewRows = "few_rows",
    FutureTime = "future_time",
    Gaps = "gaps",
    GroupsWithheld = "groups_withheld",
    HoldoutSampled = "holdout_sampled",
    Identifier = "identifier",
    IllConditioned = "ill_conditioned",
    KeyKept = "key_kept",
    Missing = "missing",
    MostlyMissing = "mostly_missing",
    NewField = "new_field",
    NoReaders = "no_readers",
    NotAllowed = "not_allowed",
    NotConverged = "not_converged",
    OlderRowsKept = "older_rows_kept",
    OneClassHoldout = "one_class_holdout",
    OutOfRange = "out_of_range",
    OwnerWasWarned = "owner_was_warned",
    RangeFound = "range_found",
    ReadAsLabels = "read_as_labels",
    ReadAsNumbers = "read_as_numbers",
    ReadAsText = "read_as_text",
    RejectedFrames = "rejected_frames",
    RenamedColumn = "renamed_column",
    Retrying = "retrying",
    RevokedFrames = "revoked_frames",
    Sandbox = "sandbox",
    SealedByGateway = "sealed_by_gateway",
    Separation = "separation",
    SilentDevice = "silent_device",
    SimilarLevels = "similar_levels",
    Simulated = "simulated",
    SingleRow = "single_row",
    Sketched = "sketched",
    SkippedRows = "skipped_rows",
    SparseField = "sparse_field",
    Stale = "stale",
    StoreRestored = "store_restored",
    TargetInFeature = "target_in_feature",
    TitleLine = "title_line",
    TotalsRow = "totals_row",
    TooRare = "too_rare",
    UnauthenticatedTime = "unauthenticated_time",
    UncheckedStream = "unchecked_stream",
    Undated = "undated",
    UnitAssumed = "unit_assumed",
    UnknownSenders = "unknown_senders",
    UnlockedAuthority = "unlocked_authority",
    UnreachedFrames = "unreached_frames",
    UnreadableFrames = "unreadable_frames",
    UnseenLevel = "unseen_level",
    UtcCalendar = "utc_calendar",
    WaitingDevices = "waiting_devices",
    WithheldFrames = "withheld_frames",
    WrongClock = "wrong_clock",
}

impl Doubt {
    pub fn warning(self, message: impl Into<Message>) -> Warning {
        Warning { code: self, message: message.into() }
    }
}

impl From<Doubt> for String {
    fn from(doubt: Doubt) -> Self {
        doubt.name().into()
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_warning() {
        let page = include_str!("../../../../docs/reference/errors.md");
        for name in NAMES {
            assert!(page.contains(&format!("`{name}`")), "errors.md lacks {name}");
        }
    }

    #[test]
    fn a_warning_is_stored_as_two_strings_even_if_its_code_is_unknown() {
        for (name, code) in
            [("few_rows", Doubt::FewRows), ("later", Doubt::Unknown("later".into()))]
        {
            let warning = code.warning("why");
            let stored = postcard::to_stdvec(&(name, "why")).unwrap();
            assert_eq!(postcard::to_stdvec(&warning).unwrap(), stored);
            assert_eq!(postcard::from_bytes(&stored), Ok(warning.clone()));
            assert_eq!(serde_json::to_value(&warning).unwrap()["code"], name);
        }
    }
}
