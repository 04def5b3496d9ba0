//! Publishes at QoS 1, in MQTT 3.1.1.

use std::io::{self, Read};

use super::{DISCONNECT, Decoder, Login, MqttVersion, Packet, outgoing::publish};
use crate::socket::Socket;

/// What mosquitto lets a client have unacknowledged.
const IN_FLIGHT_MAX: u16 = 20;

pub struct Publisher {
    socket: Socket,
    decoder: Decoder,
    sent: u64,
    in_flight: u16,
}

impl Publisher {
    pub fn new(mut socket: Socket, login: &Login<'_>) -> io::Result<Self> {
        socket.send(&super::connect(MqttVersion::V3, login))?;
        let mut publisher =
            Self { socket, decoder: Decoder::new(MqttVersion::V3), sent: 0, in_flight: 1 };
        publisher.flush().map(|()| publisher)
    }

    pub fn publish(&mut self, topic: &str, payload: &[u8], retain: bool) -> io::Result<()> {
        self.settle(IN_FLIGHT_MAX - 1)?;
        self.sent += 1;
        self.in_flight += 1;
        self.socket.send(&publish(topic, (self.sent % 65_535) as u16 + 1, payload, retain))
    }

    /// Returns once the broker has taken every message.
    pub fn flush(&mut self) -> io::Result<()> {
        self.settle(0)
    }

    pub fn disconnect(&mut self) -> io::Result<()> {
        self.flush().and_then(|()| self.socket.send(&DISCONNECT))
    }

    fn settle(&mut self, in_flight_max: u16) -> io::Result<()> {
        while self.in_flight > in_flight_max {
            match self.decoder.next_packet()? {
                Some(Packet::Connected { .. } | Packet::Acknowledged) => self.in_flight -= 1,
                Some(_) => {}
                None => {
                    let mut buffer = [0; 256];
                    match self.socket.read(&mut buffer)? {
                        0 => return Err(io::Error::other("the broker closed the connection")),
                        length => self.decoder.push(&buffer[..length]),
                    }
                }
            }
        }
        Ok(())
    }
}
