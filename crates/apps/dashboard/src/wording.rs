//! Messages in the terms of the page's forms.

use priviot_error::{Mention, Message, Setting, setting};

pub const TARGET: &str = "Predict";
pub const HORIZON: &str = "How far ahead";
pub const MODEL: &str = "Model";
pub const HOLDOUT: &str = "Hold out";
pub const WHERE: &str = "Only rows where";
pub const FEATURES: &str = "From";

const LABELS: [(Setting, &str); 11] = [
    (setting::TARGET, TARGET),
    (setting::HORIZON, HORIZON),
    // The form's periods are as long as its horizon.
    (setting::EVERY, HORIZON),
    (setting::MODEL, MODEL),
    (setting::HOLDOUT, HOLDOUT),
    (setting::WHERE, WHERE),
    (setting::FEATURES, FEATURES),
    (setting::FROM, "From"),
    (setting::TO, "To"),
    (setting::DEVICE, "Device"),
    (setting::STREAM, "Stream"),
];

/// A setting that no form has is named as the command's.
pub fn worded(message: &Message) -> String {
    message.worded(|mention| {
        let label = LABELS.iter().find(|(setting, _)| setting.name() == mention.name);
        match (label, mention) {
            (Some((_, label)), Mention { value: Some(value), .. }) => {
                format!("{value} under “{label}”")
            }
            (Some((_, label)), _) => format!("“{label}”"),
            (None, _) => format!("the command’s {}", mention.as_flag()),
        }
    })
}
