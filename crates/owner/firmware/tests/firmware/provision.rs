use std::{
    io::{Read, Write},
    thread,
    time::Duration,
};

use priviot_error::{Code, Result};
use priviot_firmware::{provision::Connection, storage::Record};
use priviot_frame::{Key, SenderId, Suite};
use priviot_link::{Decoder, Kind, encode};
use serialport::{SerialPort, TTYPort};

/// Provisions a mock that ignores its first `deaf` requests, and talks between its replies.
fn provision(cipher_id: u8, status: u8, mut deaf: usize, patience: Duration) -> Result<()> {
    let (mut device, port) = TTYPort::pair().unwrap();
    device.set_timeout(Duration::from_secs(60)).unwrap();
    let mock = thread::spawn(move || {
        let mut decoder = Decoder::new(32);
        let mut byte = [0];
        while device.read_exact(&mut byte).is_ok() {
            decoder.push(&byte);
            let Some(request) = decoder.next_packet() else { continue };
            if let Some(left) = deaf.checked_sub(1) {
                deaf = left;
                continue;
            }
            let reply = [&[status, cipher_id], request.body.get(3..7).unwrap_or(&[])].concat();
            let stale = [0, cipher_id, 9, 9, 9, 9];
            let replies = [&stale[..], &reply].map(|body| encode(Kind::REPLY, body).unwrap());
            device.write_all(&[b"booting\r\n".to_vec(), replies.concat()].concat()).unwrap();
        }
    });
    let suite = Suite::default();
    let record = Record::new(SenderId(7), suite, 1024, &Key::new([1; 16]));
    let result = Connection::open(&port.name().unwrap(), 115_200, suite.cipher(), patience)
        .and_then(|mut connection| connection.provision(&record));
    drop(port);
    mock.join().unwrap();
    result
}

#[test]
fn a_slow_device_is_asked_again_and_each_failure_is_named() {
    let patience = Duration::from_secs(60);
    assert_eq!(provision(1, 0, 1, patience), Ok(()));
    assert!(provision(3, 0, 0, patience).unwrap_err().cause.contains("seals with aes-128-ccm"));
    assert!(provision(1, 3, 0, patience).unwrap_err().cause.contains("write its storage"));
    let silent = provision(1, 0, usize::MAX, Duration::from_millis(1));
    assert_eq!(silent.unwrap_err().code, Code::Unavailable);
}
