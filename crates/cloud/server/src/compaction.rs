use std::{sync::Arc, time::Duration};

use priviot_host::Host;
use tokio::time::sleep;

/// Jobs compact what they read. This keeps that share small.
pub async fn compact_periodically(host: Arc<Host>) {
    const CHECK_EVERY: Duration = Duration::from_secs(10);
    const BACKLOG_BYTES: i64 = 32 << 20;
    /// Each ten minutes a backlog of any size is compacted.
    const CHECKS_PER_SWEEP: u64 = 60;
    for check in 1_u64.. {
        sleep(CHECK_EVERY).await;
        let host = host.clone();
        let bytes_min = if check % CHECKS_PER_SWEEP == 0 { 1 } else { BACKLOG_BYTES };
        tokio::task::spawn_blocking(move || compact(&host, bytes_min)).await.unwrap_or_else(failed);
    }
}

fn compact(host: &Host, bytes_min: i64) {
    let owners = host.store.owners_with_arrivals(bytes_min).map_err(failed).unwrap_or_default();
    for owner in owners {
        host.store.compact(owner).map_or_else(failed, drop);
    }
}

fn failed(error: impl std::fmt::Display) {
    tracing::error!(%error, "compaction failed");
}
