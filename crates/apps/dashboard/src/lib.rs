//! The owner's dashboard. It runs on the owner's machine, since a script from the cloud could steal keys.
//!
//! `guard` decides who may ask, `pages` render HTML on this side with every name escaped, and `chart`
//! draws the series. The one script only zooms and shows progress.

mod chart;
mod guard;
mod layout;
mod pages;
mod wording;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use priviot_error::Result;
use priviot_model::Model;
use priviot_sdk::{Engine, Owner};
use priviot_service::Service;

const BLOCKING_THREADS_MAX: usize = 8;

/// Serves in the background until it is dropped.
pub struct Dashboard {
    service: Service,
    /// With its token, which is all that it takes to read everything.
    pub url: String,
}

struct Site {
    owner: Mutex<Owner>,
    engine: Engine,
    last_model: Mutex<Option<Model>>,
}

impl Dashboard {
    /// On loopback, at any free port if `port` is zero.
    pub fn start(owner: Owner, port: u16) -> Result<Self> {
        let engine = owner.engine.unwrap_or_default();
        let mut service = Service::new(BLOCKING_THREADS_MAX)?;
        let token = hex::encode(priviot_job::random::<24>());
        let site = Arc::new(Site { owner: owner.into(), engine, last_model: Mutex::default() });
        let (router, bound) = guard::guarded(pages::routes(site), &token);
        let address = service.serve_http(SocketAddr::from(([127, 0, 0, 1], port)), None, router)?;
        bound.get_or_init(|| address.port());
        Ok(Self { service, url: format!("http://{address}/{token}/") })
    }

    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        self.service.wait_for_signal(ready)
    }
}
