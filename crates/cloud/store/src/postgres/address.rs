//! A `postgres://` URL. No message repeats it, since it may hold a password.

use std::{net::IpAddr, time::Duration};

use percent_encoding::percent_decode_str;
use priviot_error::{Error, Result};
use tokio_postgres::{Config, config::Host};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    parameters::{Parameters, unusable},
    tls,
};

const URL_BYTES_MAX: usize = 16 << 10;
const POOL_SIZE: usize = 16;
const POOL_SIZE_MAX: usize = 1_000;

/// The parameters that the driver does not know, with the variables that libpq takes in their place.
const OWN_PARAMETERS: [(&str, Option<&str>); 6] = [
    ("schema", None),
    ("pool_size", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
];

#[derive(Clone)]
pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// Lower-case letters, digits and underscores, so it is safe between either kind of quotes.
    pub schema: String,
    pub pool_size: usize,
}

fn malformed(reason: &str) -> Error {
    unusable(
        reason,
        "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with @ / ? & % in a password as %40 %2F %3F %26 %25",
    )
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let (mut config, parameters) = split(url.trim())?;
        if config.get_hosts().is_empty() {
            return Err(malformed("it names no host"));
        }
        if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("priviot");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(5));
        }
        // The system's defaults take hours to notice a machine that has vanished.
        if config.get_keepalives_interval().is_none() {
            config.keepalives_idle(Duration::from_secs(5));
            config.keepalives_interval(Duration::from_secs(2)).keepalives_retries(5);
        }
        let (mode, tls) = tls::settings(&parameters, is_local(&config))?;
        // As in libpq, a Unix socket never has TLS.
        let has_tcp = !config.get_hostaddrs().is_empty()
            || config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        config.ssl_mode(if has_tcp { mode } else { tokio_postgres::config::SslMode::Disable });

        let schema = parameters.get("schema").map_or("priviot", String::as_str).to_owned();
        let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if !(1..=63).contains(&schema.len()) || !schema.bytes().all(is_plain) {
            let hint = "use 1 to 63 lower-case letters, digits and underscores";
            return Err(unusable("`schema` is not a plain name", hint));
        }
        let pool_size =
            parameters.get("pool_size").map_or(Some(POOL_SIZE), |size| size.parse().ok());
        let pool_size =
            pool_size.filter(|size| (1..=POOL_SIZE_MAX).contains(size)).ok_or_else(|| {
                unusable("`pool_size` is out of range", &format!("choose 1 to {POOL_SIZE_MAX}"))
            })?;
        Ok(Self { config, tls, schema, pool_size })
    }

    pub fn name(&self) -> String {
        let hosts = self.config.get_hosts().iter().map(|host| match host {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) => folder.display().to_string(),
        });
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        let hosts = Vec::from_iter(hosts).join(",");
        priviot_error::printable(&format!(
            "schema {} of database {database} at {hosts}",
            self.schema
        ))
    }
}

fn split(url: &str) -> Result<(Config, Parameters)> {
    let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
    let rest = rest.ok_or_else(|| malformed("it does not start with postgres://"))?;
    if url.len() > URL_BYTES_MAX {
        return Err(malformed(&format!("it is longer than {URL_BYTES_MAX} bytes")));
    }
    // Otherwise a part of the password could be taken for a host, and be shown or sent as one.
    if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['@', '/', '?'])) {
        return Err(malformed("it is not clear where the password ends"));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let from_environment =
        OWN_PARAMETERS.iter().filter_map(|&(name, fallback)| Some((name, variable(fallback?)?)));
    let mut own = Parameters::from_iter(from_environment);
    let mut others = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) =
            pair.split_once('=').ok_or_else(|| malformed("a parameter has no value"))?;
        match OWN_PARAMETERS.iter().find(|(name, _)| percent_decode_str(key).eq(name.bytes())) {
            Some((name, _)) => {
                _ = own.insert(name, percent_decode_str(value).decode_utf8_lossy().into())
            }
            None => others.push(pair),
        }
    }
    // The driver's reasons name a parameter, which may be the rest of a password that has an &.
    let has_password = others.iter().any(|pair| pair.starts_with("password="));
    let config = format!("{base}?{}", others.join("&")).parse().map_err(
        |error: tokio_postgres::Error| {
            if has_password {
                return malformed("a parameter is unknown or has a wrong value");
            }
            malformed(&std::error::Error::source(&error).unwrap_or(&error).to_string())
        },
    )?;
    Ok((config, own))
}

/// Whether no connection leaves this machine.
fn is_local(config: &Config) -> bool {
    let is_own = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_own) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    #[test]
    fn plaintext_leaves_the_machine_only_when_asked_for() {
        let mode =
            |url: &str| Address::parse(url).map(|address| address.config.get_ssl_mode()).ok();
        assert_eq!(mode("postgres://127.0.0.1/d"), Some(SslMode::Prefer));
        assert_eq!(
            mode("postgres:///d?host=/run/postgresql&sslmode=require"),
            Some(SslMode::Disable)
        );
        assert_eq!(mode("postgres://db.invalid/d?sslmode=disable"), Some(SslMode::Disable));
        for remote in
            ["db.invalid/d?", "localhost,db.invalid/d?", "localhost/d?hostaddr=192.0.2.1&"]
        {
            assert_eq!(mode(&format!("postgres://{remote}")), Some(SslMode::Require));
            assert_eq!(mode(&format!("postgres://{remote}sslmode=prefer")), None);
            assert_eq!(mode(&format!("postgres://{remote}sslmode=allow")), None);
        }
    }

    #[test]
    fn no_message_has_the_password() {
        for url in [
            "postgres://u:se@cret@h/d",
            "postgres://u:cret/x@h/d",
            "postgres://h/d?password=se@cret",
            "postgres://u:cret",
            "postgress://u:cret@h/d",
            "postgres://h/d?password=se&cret=x",
            "host=h password=cret",
            "postgres://u:cret@h/d?sslmode=never",
            "postgres://u:cret@h/d?schema=a\"b",
            "postgres://u:cret@h/d?pool_size=0",
            "postgres://u:cret@h/d?colour=red",
        ] {
            assert!(!format!("{:?}", Address::parse(url).err().unwrap()).contains("cret"), "{url}");
        }
        let name = Address::parse("postgres://u:se%40cret@localhost/d\n").unwrap().name();
        assert_eq!(name, "schema priviot of database d at localhost");
    }
}
