//! Link packets over TLS. The gateway answers a device's `close_notify` with its own once all of
//! the connection's frames are in the spool, and sends one at no other time.

use std::{future::poll_fn, io, net::SocketAddr, path::Path, pin::Pin, sync::Arc, time::Duration};

use priviot_error::Result;
use priviot_frame::BatchBuilder;
use priviot_service::{Stop, secure};
use serde::Deserialize;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    task::spawn_blocking,
    time::{sleep, timeout},
};

use super::{GROUP_BYTES, LinkSettings, POLL_TIME, Packets, Start};
use crate::{
    admission::{Rejection, admit},
    intake::{Intake, Link},
    spool::Patience,
};

const LINK: Link = "tls";
/// Frees the place of a device that vanished.
const IDLE_TIME: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    listen: SocketAddr,
}

impl LinkSettings for Tls {
    fn describe(&self) -> String {
        format!("{LINK} {}", self.listen)
    }

    fn prepare(&self, _: &Path) -> Result<Start> {
        let address = self.listen;
        Ok(Box::new(move |wiring| {
            let tls = wiring.tls.clone();
            let intake = wiring.intake.clone();
            let serve = move |socket, stop| serve(socket, tls.clone(), intake.clone(), stop);
            wiring.addresses.insert(LINK, wiring.service.accept(address, serve)?);
            Ok(())
        }))
    }
}

async fn serve(
    socket: TcpStream,
    tls: Arc<rustls::ServerConfig>,
    intake: Arc<Intake>,
    mut stop: Stop,
) {
    let Some(mut stream) = secure(socket, Some(tls)).await else {
        return intake.reject(LINK, &Rejection::new("handshake", "a TLS handshake failed"), 1);
    };
    let mut packets = Packets::new(LINK);
    let mut ended = None;
    while ended.is_none() {
        let mut bytes = Vec::new();
        ended = tokio::select! {
            biased;
            () = stop.due() => Some(Err(io::ErrorKind::Interrupted.into())),
            read = timeout(IDLE_TIME, receive(&mut stream, &mut bytes)) => {
                read.unwrap_or_else(|_| Some(Err(io::ErrorKind::TimedOut.into())))
            }
        };
        let mut frames = packets.frames(&bytes, &intake);
        if ended.is_some() {
            frames.extend(packets.frames(&[], &intake));
        }
        let mut batch = BatchBuilder::default();
        for frame in frames {
            admit(&frame, &mut batch)
                .unwrap_or_else(|rejection| intake.reject(LINK, &rejection, 1));
        }
        if !store(&intake, batch, &stop).await {
            return;
        }
    }
    if let Some(Ok(())) = ended {
        drop(
            timeout(IDLE_TIME, poll_fn(|context| Pin::new(&mut stream).poll_shutdown(context)))
                .await,
        );
    }
}

/// Waits for some bytes, then takes all that have come. Returns how the stream ended, if it did.
async fn receive(
    stream: &mut (impl AsyncRead + Unpin),
    bytes: &mut Vec<u8>,
) -> Option<io::Result<()>> {
    use std::task::Poll::{Pending, Ready};
    poll_fn(|context| {
        let mut space = [0; 16 << 10];
        while bytes.len() < GROUP_BYTES {
            let mut piece = ReadBuf::new(&mut space);
            match Pin::new(&mut *stream).poll_read(context, &mut piece) {
                Pending if bytes.is_empty() => return Pending,
                Pending => break,
                Ready(Ok(())) if !piece.filled().is_empty() => {
                    bytes.extend_from_slice(piece.filled())
                }
                Ready(ended) => return Ready(Some(ended)),
            }
        }
        Ready(None)
    })
    .await
}

/// Waits for room, and so makes TCP hold the device back. Gives up only at the stop.
async fn store(intake: &Arc<Intake>, batch: BatchBuilder, stop: &Stop) -> bool {
    let batch = Arc::new(batch);
    loop {
        let shared = intake.clone();
        let attempt = batch.clone();
        if let Ok(Ok(())) =
            spawn_blocking(move || shared.store(LINK, &attempt, Patience::CanWait)).await
        {
            return true;
        }
        if stop.is_due() {
            let frames = batch.batch().frames().count() as u64;
            intake.reject(LINK, &Rejection::new("no_room", "the gateway is stopping"), frames);
            return false;
        }
        sleep(POLL_TIME).await;
    }
}
