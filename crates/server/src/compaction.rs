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
