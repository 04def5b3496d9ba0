//! One frame in each datagram.

use std::{
    net::{SocketAddr, UdpSocket},
    path::Path,
};

use priviot_error::Result;
use priviot_frame::FRAME_BYTES_MAX;
use priviot_service::{Service, Stop, socket::is_quiet};
use serde::Deserialize;

use super::{LinkSettings, POLL_TIME, Start, lossy::Queue};
use crate::intake::Link;

const LINK: Link = "udp";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Udp {
    listen: SocketAddr,
}

impl LinkSettings for Udp {
    fn describe(&self) -> String {
        format!("{LINK} {}", self.listen)
    }

    fn prepare(&self, _: &Path) -> Result<Start> {
        let address = self.listen;
        Ok(Box::new(move |wiring| {
            let refused = |error| Service::cannot_listen(address, &error);
            let socket = UdpSocket::bind(address).map_err(refused)?;
            socket.set_read_timeout(Some(POLL_TIME)).map_err(refused)?;
            wiring.addresses.insert(LINK, socket.local_addr().map_err(refused)?);
            let queue = Queue::start(LINK, wiring)?;
            wiring.run(move |stop| read(&socket, queue, stop))
        }))
    }
}

fn read(socket: &UdpSocket, mut queue: Queue, stop: &Stop) {
    let mut buffer = vec![0; FRAME_BYTES_MAX];
    while !stop.is_due() {
        match socket.recv_from(&mut buffer) {
            Ok((length, source)) => queue.offer(Some(source.ip()), &buffer[..length]),
            Err(error) if is_quiet(&error) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot receive a datagram");
                stop.pause(POLL_TIME);
            }
        }
    }
}
