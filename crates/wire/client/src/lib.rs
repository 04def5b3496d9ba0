//! The HTTPS client, through which an owner or a gateway reaches a server.

mod transport;

use std::{io::Read, time::Duration};

use priviot_api::{Address, Invite, NewOwner, Nothing, OWNERS_PATH, Remote, Token};
use priviot_error::{Code, Error, Result};
use ureq::{
    Agent,
    unversioned::{
        resolver::DefaultResolver,
        transport::{Connector, TcpConnector},
    },
};

use crate::transport::Tls;

const SILENCE_MAX: Duration = Duration::from_secs(120);
const REPLY_BYTES_MAX: u64 = 512 << 20;

/// Talks to one server with one token.
pub struct Client {
    agent: Agent,
    address: Address,
    token: Token,
}

impl Client {
    pub fn new(Invite { address, token }: Invite) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .timeout_connect(Some(Duration::from_secs(15)))
            .build();
        let connector = ().chain(TcpConnector::default()).chain(Tls::new(address.pin));
        Self {
            agent: Agent::with_parts(config, connector, DefaultResolver::default()),
            address,
            token,
        }
    }

    /// The client's token must be the one of the server's invite.
    pub fn create_owner(&self, owner: &NewOwner) -> Result<Nothing> {
        self.call(OWNERS_PATH, owner)
    }

    /// The body of a successful reply.
    pub fn post(&self, path: &str, body: &[u8]) -> Result<impl Read + use<>> {
        let response = (self.agent.post(format!("https://{}{path}", self.address.authority)))
            .header("authorization", format!("Bearer {}", *self.token.expose_hex()))
            .send(body)
            .map_err(|error| self.unreachable(error.into_io()))?;
        let status = response.status();
        let body = response.into_body().into_reader();
        if status.is_success() {
            return Ok(body);
        }
        let unexplained = |_| {
            let cause = format!("{} answered with HTTP status {status}", self.address.authority);
            Code::Unavailable.error(cause, "check the server's log, and any proxy before it")
        };
        Err(serde_json::from_slice(&self.read_all(body)?)
            .map_or_else(unexplained, Error::untrusted))
    }

    fn read_all(&self, body: impl Read) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        body.take(REPLY_BYTES_MAX + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| self.unreachable(error))?;
        if bytes.len() as u64 > REPLY_BYTES_MAX {
            let cause = format!("the server's reply exceeds {} MiB", REPLY_BYTES_MAX >> 20);
            return Err(Code::Limit.error(cause, "choose fewer devices or a shorter time"));
        }
        Ok(bytes)
    }

    fn unreachable(&self, error: std::io::Error) -> Error {
        let authority = &self.address.authority;
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(reason)) => Code::TrustRefused.error(
                match self.address.pin {
                    Some(_) => format!("the certificate of {authority} is not the one that the invite pins"),
                    None => format!("the certificate of {authority} is refused: {reason}"),
                },
                "if its operator changed it, get a new invite and run `priviot reconnect INVITE`",
            ),
            _ => Code::Unavailable.error(
                format!("cannot reach the server at {authority}: {error}"),
                "check that `priviot serve` runs there; if it moved, run `priviot reconnect INVITE`",
            ),
        }
    }
}

impl Remote for Client {
    fn stream(&self, path: &str, body: &[u8]) -> Result<impl Read> {
        self.post(path, body)
    }

    fn exchange(&self, path: &str, body: &[u8]) -> Result<Vec<u8>> {
        self.read_all(self.post(path, body)?)
    }
}
