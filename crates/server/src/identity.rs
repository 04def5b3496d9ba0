//! What makes the server the same one after a restart: its TLS key and its invite's token.

use priviot_api::Token;
use priviot_error::{Code, Result};
use priviot_service::Identity;

use crate::Config;

const FILE_BYTES_MAX: u64 = 1 << 20;
const TOKEN_PREFIX: &str = "priviot-invite-1:";

pub fn tls(config: &Config) -> Result<Identity> {
    match &config.certificate {
        Some((chain, key)) => Identity::read(chain, key),
        None => Identity::self_signed(&config.data, &["localhost".into()]),
    }
}

pub fn invite_token(config: &Config) -> Result<Token> {
    let path = config.data.join("invite-token");
    if config.new_invite || !path.exists() {
        priviot_files::replace_private(
            &path,
            format!("{TOKEN_PREFIX}{}\n", *Token::generate().expose_hex()).as_bytes(),
        )?;
    }
    let bytes = priviot_files::read(&path, FILE_BYTES_MAX)?;
    let token = str::from_utf8(&bytes)
        .ok()
        .and_then(|text| Token::from_hex(text.trim().strip_prefix(TOKEN_PREFIX)?));
    token.ok_or_else(|| {
        Code::BadInput.error(format!("{} is damaged", path.display()), "pass --new-invite")
    })
}
