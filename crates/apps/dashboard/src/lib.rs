//! The owner's dashboard. It runs on the owner's machine, since a script from the cloud could steal keys.
//!
//! `guard` decides who may ask. `routes` hands each request to a thread of `work`, where one of the
//! `pages` converts its `form`, calls the SDK, and writes HTML with every name escaped.

mod chart;
mod controls;
mod form;
mod guard;
mod layout;
mod pages;
mod routes;
mod shelf;
mod text;
mod uploads;
mod visit;
mod work;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use priviot_error::Result;
use priviot_sdk::{Engine, Owner};
use priviot_service::Service;

use crate::{shelf::Shelf, uploads::Uploads, work::Works};

const BLOCKING_THREADS_MAX: usize = 8;

/// Serves in the background until it is dropped.
pub struct Dashboard {
    service: Service,
    site: Arc<Site>,
    /// With its token, which is all that it takes to read everything.
    pub url: String,
}

struct Site {
    engine: Engine,
    works: Works,
    shelf: Shelf,
    uploads: Uploads,
}

/// A page that panicked must not take the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn random_id() -> String {
    hex::encode(priviot_job::random::<12>())
}

impl Dashboard {
    /// On loopback, at any free port if `port` is zero.
    pub fn start(owner: Owner, port: u16) -> Result<Self> {
        let mut service = Service::new(BLOCKING_THREADS_MAX)?;
        let token = hex::encode(priviot_job::random::<24>());
        let site = Arc::new(Site {
            engine: owner.engine.unwrap_or_default(),
            works: Works::new(owner),
            shelf: Shelf::default(),
            uploads: Uploads::default(),
        });
        let (router, bound) = guard::guarded(routes::routes(site.clone()), &token);
        let address = service.serve_http(SocketAddr::from(([127, 0, 0, 1], port)), None, router)?;
        bound.get_or_init(|| address.port());
        Ok(Self { service, site, url: format!("http://{address}/{token}/") })
    }

    /// Calls `ready` once signals are caught, and returns at SIGINT or SIGTERM.
    pub fn wait_for_signal(&self, ready: impl FnOnce() -> Result<()>) -> Result<()> {
        self.service.wait_for_signal(ready)
    }
}

impl Drop for Dashboard {
    /// Work that still runs holds the site, so its folders would outlive the process.
    fn drop(&mut self) {
        self.site.uploads.clear();
    }
}
