//! The packets of MQTT 3.1.1 and 5 that a client at QoS 1 needs.
//!
//! No library serves, because the gateway must acknowledge a whole group after one sync, and skip an
//! oversized message, which would otherwise come back at each reconnection.

mod publisher;

use std::io;

pub use publisher::Publisher;

pub const MESSAGE_BYTES_MAX: usize = 128 << 10;
pub const PING: [u8; 2] = [0xc0, 0];
pub const DISCONNECT: [u8; 2] = [0xe0, 0];
const RETAINED_WILL_AT_QOS_1: u8 = 0b10_1100;
const KEEP_ALIVE_SECONDS: u16 = 60;
/// A session that never expires, and up to 8,192 messages awaiting acknowledgement.
const SESSION_PROPERTIES: [u8; 9] = [8, 0x11, 0xff, 0xff, 0xff, 0xff, 0x21, 0x20, 0x00];
/// Room for the longest topic too.
const PACKET_BYTES_MAX: usize = MESSAGE_BYTES_MAX + (65 << 10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
pub enum MqttVersion {
    #[serde(rename = "3.1.1")]
    #[default]
    V3 = 4,
    #[serde(rename = "5")]
    V5 = 5,
}

#[derive(Default)]
pub struct Login<'a> {
    pub version: MqttVersion,
    /// With none, the session ends with the connection.
    pub client_id: Option<&'a str>,
    pub username: Option<&'a str>,
    pub password: Option<&'a str>,
    /// A topic and a message, which the broker publishes and retains when the client is gone.
    pub will: Option<[&'a str; 2]>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    Connected {
        has_session: bool,
    },
    Subscribed,
    /// `id` is absent at QoS 0, and `payload` if the message is too large.
    Message {
        topic: &'a str,
        id: Option<u16>,
        is_retained: bool,
        payload: Option<&'a [u8]>,
    },
    Acknowledged,
    Pong,
}

fn packet(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    let mut packet = vec![kind];
    let mut length = parts.iter().map(|part| part.len()).sum::<usize>();
    while length > 0x7f {
        packet.push(length as u8 | 0x80);
        length >>= 7;
    }
    packet.push(length as u8);
    parts.iter().for_each(|part| packet.extend_from_slice(part));
    packet
}

/// The caller keeps it under 64 KiB.
fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn properties(version: MqttVersion, properties: &[u8]) -> &[u8] {
    if version == MqttVersion::V5 { properties } else { &[] }
}

pub fn connect(&Login { version, client_id, username, password, will }: &Login<'_>) -> Vec<u8> {
    let flags = u8::from(username.is_some()) << 7
        | u8::from(password.is_some()) << 6
        | u8::from(client_id.is_none()) << 1
        | will.map_or(0, |_| RETAINED_WILL_AT_QOS_1);
    let session: &[u8] = if client_id.is_some() { &SESSION_PROPERTIES } else { &[0] };
    let will = will
        .map(|[topic, message]| [properties(version, &[0]), &text(topic), &text(message)].concat());
    // A broker may refuse an empty id, but must take 23 letters and digits.
    let made_up = format!("priviot{:016x}", fastrand::u64(..));
    let credentials = [username, password].into_iter().flatten().flat_map(text);
    packet(
        0x10,
        &[
            &text("MQTT"),
            &[version as u8, flags],
            &KEEP_ALIVE_SECONDS.to_be_bytes(),
            properties(version, session),
            &text(client_id.unwrap_or(&made_up)),
            &will.unwrap_or_default(),
            &Vec::from_iter(credentials),
        ],
    )
}

pub fn subscribe(version: MqttVersion, filters: &[String]) -> Vec<u8> {
    let at_qos_1 = filters.iter().flat_map(|filter| text(filter).into_iter().chain([1]));
    packet(0x82, &[&[0, 1], properties(version, &[0]), &Vec::from_iter(at_qos_1)])
}

/// In MQTT 3.1.1.
fn publish(topic: &str, id: u16, payload: &[u8], retain: bool) -> Vec<u8> {
    packet(0x32 | u8::from(retain), &[&text(topic), &id.to_be_bytes(), payload])
}

pub fn acknowledge(id: u16) -> [u8; 4] {
    let [high, low] = id.to_be_bytes();
    [0x40, 2, high, low]
}

/// Cuts a byte stream into packets, in bounded memory.
pub struct Decoder {
    version: MqttVersion,
    buffer: Vec<u8>,
    start: usize,
    /// What is still to come of an oversized packet.
    skip: usize,
}

/// A variable-length number, or `None` if it is cut off or too long.
fn take_number(rest: &mut &[u8]) -> Option<usize> {
    let length = rest.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
    let digits = rest.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
}

fn take_u16(rest: &mut &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?))
}

fn broken() -> io::Error {
    io::Error::other("what it sent is not MQTT; check the port, `tls` and `version`")
}

fn refusal(what: &str, code: u8) -> io::Error {
    let meaning = match code {
        1 | 0x84 => "it does not speak this MQTT version",
        2 | 0x85 => "it does not accept the client id",
        4 | 5 | 0x86 | 0x87 => "the username or password is wrong, or lacks permission",
        3 | 0x88 | 0x89 | 0x8b => "it is unavailable, busy or shutting down",
        0x8d => "it heard nothing for too long",
        0x8e => "another client has the same client id",
        0x8f | 0x9e | 0xa2 => "it does not accept such a topic filter",
        0x95..=0x97 | 0x9f => "one of its limits on size or rate is passed",
        _ => "see its log",
    };
    io::Error::other(format!("the broker {what} with code {code:#04x}: {meaning}"))
}

impl Decoder {
    pub fn new(version: MqttVersion) -> Self {
        Self { version, buffer: Vec::new(), start: 0, skip: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let skipped = self.skip.min(bytes.len());
        self.skip -= skipped;
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(&bytes[skipped..]);
    }

    /// Any refusal by the broker is an error.
    pub fn next_packet(&mut self) -> io::Result<Option<Packet<'_>>> {
        let Some((&kind, mut rest)) = self.buffer[self.start..].split_first() else {
            return Ok(None);
        };
        let Some(length) = take_number(&mut rest) else {
            return if rest.len() < 4 { Ok(None) } else { Err(broken()) };
        };
        let Some(body) = rest.get(..length.min(PACKET_BYTES_MAX)) else { return Ok(None) };
        self.skip = length.saturating_sub(rest.len());
        self.start = self.buffer.len() - rest.len().saturating_sub(length);
        parse(self.version, kind, body, length == body.len()).ok_or_else(broken)?.map(Some)
    }
}

fn parse(
    version: MqttVersion,
    kind: u8,
    mut body: &[u8],
    is_whole: bool,
) -> Option<io::Result<Packet<'_>>> {
    let skip_properties = |rest: &mut &[u8]| {
        let length = if version == MqttVersion::V5 { take_number(rest)? } else { 0 };
        rest.split_off(..length).map(drop)
    };
    Some(match (kind >> 4, body) {
        (2, [flags, 0, ..]) => Ok(Packet::Connected { has_session: flags & 1 == 1 }),
        (2, &[_, code, ..]) => Err(refusal("refused the connection", code)),
        (3, _) if kind & 0b100 == 0 => {
            let length = take_u16(&mut body)?;
            let topic = str::from_utf8(body.split_off(..usize::from(length))?).unwrap_or_default();
            let id = if kind & 0b10 == 0 { None } else { Some(take_u16(&mut body)?) };
            let is_whole = skip_properties(&mut body).is_some() && is_whole;
            let payload = (is_whole && body.len() <= MESSAGE_BYTES_MAX).then_some(body);
            Ok(Packet::Message { topic, id, is_retained: kind & 1 == 1, payload })
        }
        (4, &[_, _, code @ 0x80..=0xff, ..]) => Err(refusal("refused a message", code)),
        (4, _) => Ok(Packet::Acknowledged),
        (9, _) => {
            take_u16(&mut body).and_then(|_| skip_properties(&mut body))?;
            let refused = body.iter().find(|code| **code >= 0x80);
            refused.map_or(Ok(Packet::Subscribed), |code| Err(refusal("refused a topic", *code)))
        }
        (13, _) => Ok(Packet::Pong),
        (14, _) => Err(refusal("hung up", body.first().copied().unwrap_or(0))),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversized_message_is_skipped_wherever_the_stream_is_cut() {
        let message = |id, payload: &[u8]| packet(0x32, &[&text("t"), &[0, id, 0], payload]);
        let stream =
            [message(1, b"a"), message(2, &vec![0x32; 1 << 20]), message(3, b"c")].concat();
        for step in [1, 7, 4096, stream.len()] {
            let mut decoder = Decoder::new(MqttVersion::V5);
            let mut seen = Vec::new();
            for piece in stream.chunks(step) {
                decoder.push(piece);
                while let Some(Packet::Message { id, payload, .. }) = decoder.next_packet().unwrap()
                {
                    seen.push((id.unwrap(), payload.map(|payload| payload[0])));
                }
                assert!(decoder.buffer.len() <= PACKET_BYTES_MAX + step + 5);
            }
            assert_eq!(seen, [(1, Some(b'a')), (2, None), (3, Some(b'c'))]);
        }
    }

    #[test]
    fn a_client_with_no_session_still_has_an_id_that_every_broker_takes() {
        let hello = connect(&Login::default());
        let (head, id) = hello.split_at(14);
        assert_eq!(head[9..], [0b10, 0, 60, 0, 23]);
        assert!(id.len() == 23 && id.iter().all(u8::is_ascii_alphanumeric));
        assert_ne!(hello, connect(&Login::default()));
    }

    #[test]
    fn the_brokers_answer_says_whether_it_kept_the_session_or_why_it_refuses() {
        let answer = |body| parse(MqttVersion::V5, 0x20, body, true).unwrap();
        assert_eq!(answer(&[0, 0, 0]).unwrap(), Packet::Connected { has_session: false });
        assert_eq!(answer(&[1, 0, 0]).unwrap(), Packet::Connected { has_session: true });
        assert!(answer(&[0, 0x89, 0]).unwrap_err().to_string().contains("busy"));
    }

    #[test]
    fn noise_ends_in_an_error() {
        let mut random = fastrand::Rng::with_seed(1);
        let failures = (0..10_000).filter(|round| {
            let mut decoder = Decoder::new([MqttVersion::V3, MqttVersion::V5][round % 2]);
            let mut noise = vec![random.u8(..), random.u8(..12)];
            noise.extend((0..12).map(|_| random.u8(..4)));
            decoder.push(&noise);
            decoder.next_packet().is_err()
        });
        assert!(failures.count() > 5_000);
    }
}
