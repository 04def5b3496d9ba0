//! The server's two loops: connections, and compaction.

use std::{sync::Arc, time::Duration};

use axum::Router;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use priviot_host::Host;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

const CONNECTIONS_MAX: usize = 900;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Also how long an idle connection stays open.
const HEADER_TIME: Duration = Duration::from_secs(60);
const SHUTDOWN_TIME: Duration = Duration::from_secs(10);

pub async fn accept(
    listener: TcpListener,
    tls: Arc<rustls::ServerConfig>,
    router: Router,
    mut stop: watch::Receiver<bool>,
) {
    let (tls, graceful) = (TlsAcceptor::from(tls), GracefulShutdown::new());
    let places = Arc::new(Semaphore::new(CONNECTIONS_MAX));
    loop {
        let next = async { (places.clone().acquire_owned().await, listener.accept().await) };
        let (place, socket) = tokio::select! {
            next = next => next,
            _ = stop.changed() => break,
        };
        let socket = match socket.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket))
        {
            Ok(socket) => socket,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let (tls, service, watcher) =
            (tls.clone(), TowerToHyperService::new(router.clone()), graceful.watcher());
        tokio::spawn(async move {
            let Ok(Ok(stream)) = timeout(HANDSHAKE_TIME, tls.accept(socket)).await else { return };
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
            if let Err(error) =
                watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await
            {
                tracing::debug!(%error, "a connection broke");
            }
            drop(place);
        });
    }
    if timeout(SHUTDOWN_TIME, graceful.shutdown()).await.is_err() {
        tracing::warn!("stopping with requests under way");
    }
}

/// Jobs compact what they read. This keeps that share small.
pub async fn compact_periodically(host: Arc<Host>) {
    const CHECK_EVERY: Duration = Duration::from_secs(10);
    const BACKLOG_BYTES: i64 = 32 << 20;
    /// Each ten minutes a backlog of any size is compacted.
    const CHECKS_PER_SWEEP: u64 = 60;
    for check in 1_u64.. {
        sleep(CHECK_EVERY).await;
        let (host, bytes_min) =
            (host.clone(), if check % CHECKS_PER_SWEEP == 0 { 1 } else { BACKLOG_BYTES });
        tokio::task::spawn_blocking(move || {
            let owners = host.store.owners_with_arrivals(bytes_min);
            for compacted in owners
                .iter()
                .flatten()
                .map(|&owner| host.store.compact(owner).map(drop))
                .chain([owners.clone().map(drop)])
            {
                if let Err(error) = compacted {
                    tracing::error!(%error, "compaction failed");
                }
            }
        })
        .await
        .unwrap_or_else(|error| tracing::error!(%error, "compaction failed"));
    }
}
