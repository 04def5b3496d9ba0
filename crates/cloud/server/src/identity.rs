//! What makes the server the same one after a restart: its TLS key and its invite's token. They are
//! files beside a SQLite store, and rows of a PostgreSQL one, so that all its servers are one.

use std::{path::Path, sync::Arc};

use priviot_api::Token;
use priviot_error::{Code, Result};
use priviot_service::Identity;
use priviot_store::{Copied, Member, Store};

use crate::{Config, store_path};

const FILE_BYTES_MAX: u64 = 1 << 20;
const TOKEN_PREFIX: &str = "priviot-invite-1:";
const TLS: &str = "tls.pem";
const INVITE_TOKEN: &str = "invite-token";

pub enum InviteToken {
    Own(Token),
    /// Read at each use, since another server may replace it.
    Shared(Arc<Member>),
}

pub fn tls(config: &Config, member: Option<&Member>) -> Result<Identity> {
    let names = ["localhost".into()];
    match (&config.certificate, member) {
        (Some(files), _) => Identity::read(&files.chain, &files.key),
        (None, None) => Identity::self_signed(config.folder()?, &names),
        (None, Some(member)) => {
            Identity::from_pem(&member.setting(TLS, || Identity::generate_pem(&names))?)
        }
    }
}

fn new_token() -> Vec<u8> {
    format!("{TOKEN_PREFIX}{}\n", *Token::generate().expose_hex()).into()
}

fn parse_token(bytes: &[u8], source: impl std::fmt::Display) -> Result<Token> {
    let token = str::from_utf8(bytes)
        .ok()
        .and_then(|text| Token::from_hex(text.trim().strip_prefix(TOKEN_PREFIX)?));
    token.ok_or_else(|| Code::BadInput.error(format!("{source} is damaged"), "pass --new-invite"))
}

impl InviteToken {
    pub fn new(config: &Config, member: Option<Arc<Member>>) -> Result<Self> {
        if let Some(member) = member {
            if config.new_invite {
                member.replace_setting(INVITE_TOKEN, &new_token())?;
            }
            return Ok(Self::Shared(member));
        }
        let path = config.folder()?.join(INVITE_TOKEN);
        if config.new_invite || !path.exists() {
            priviot_files::replace_private(&path, &new_token())?;
        }
        parse_token(&priviot_files::read(&path, FILE_BYTES_MAX)?, path.display()).map(Self::Own)
    }

    pub fn current(&self) -> Result<Token> {
        match self {
            Self::Own(token) => Ok(token.clone()),
            Self::Shared(member) => {
                let stored = member.setting(INVITE_TOKEN, || Ok(new_token()))?;
                parse_token(&stored, "the invite's token in the database")
            }
        }
    }
}

/// `source` is a store's file, or a server's folder. A folder's identity goes along, so that its
/// invites and pins stay good.
pub fn copy_to_database(source: &Path, url: &str, progress: &dyn Fn(u64, u64)) -> Result<Copied> {
    if !source.is_dir() {
        return Store::open(source)?.copy_to(url, &[], progress);
    }
    let mut files = Vec::new();
    for name in [TLS, INVITE_TOKEN].into_iter().filter(|name| source.join(name).exists()) {
        files.push((name, priviot_files::read(&source.join(name), FILE_BYTES_MAX)?));
    }
    let settings = Vec::from_iter(files.iter().map(|(name, bytes)| (*name, &bytes[..])));
    Store::open(&store_path(source))?.copy_to(url, &settings, progress)
}
