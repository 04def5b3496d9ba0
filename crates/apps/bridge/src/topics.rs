//! Where each value is published. A name fills exactly one level of a topic, whatever it holds.

use priviot_error::{Code, Result};

const PREFIX_BYTES_MAX: usize = 1_000;

/// Percent-encodes separators, wildcards, and what a broker may hang up on.
fn level(name: &str) -> String {
    let is_noncharacter =
        |sign: char| ('\u{fdd0}'..='\u{fdef}').contains(&sign) || sign as u32 & 0xfffe == 0xfffe;
    let spell = |sign: char| match sign.to_string() {
        // Home Assistant expands a tilde at the end of a topic.
        text if "/+#%~".contains(sign) || sign.is_control() || is_noncharacter(sign) => {
            text.bytes().map(|byte| format!("%{byte:02X}")).collect()
        }
        text => text,
    };
    name.chars().map(spell).collect::<String>()
}

pub fn topic<'a>(prefix: &str, kind: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().fold(format!("{prefix}/{kind}"), |topic, name| topic + "/" + &level(name))
}

pub fn check_prefix(prefix: &str) -> Result<()> {
    if prefix.len() > PREFIX_BYTES_MAX
        || prefix.starts_with('$')
        || prefix.split('/').any(|part| part.is_empty() || level(part) != part)
    {
        return Err(Code::Usage.error(
            format!("{prefix:?} cannot start a topic"),
            "write levels such as farm/north, with none of + # % ~ and no leading $",
        ));
    }
    Ok(())
}
