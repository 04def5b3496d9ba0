//! Someone on the wire, between two of a test's own sockets.

use std::{
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use priviot_agent::frame;

use crate::site::any_port;

pub type Frames = Vec<Vec<u8>>;

pub struct Tap {
    pub address: String,
    /// Where new connections go.
    pub target: Arc<Mutex<String>>,
    calls: Arc<Mutex<Frames>>,
}

impl Tap {
    /// `edit` gets the number of each frame of a caller within its connection, and gives those to pass on.
    pub fn new(target: &str, edit: fn(usize, Vec<u8>) -> Frames) -> Self {
        let (listener, address) = priviot_edge::listen(any_port()).unwrap();
        let target = Arc::new(Mutex::new(target.to_owned()));
        let calls = Arc::<Mutex<Frames>>::default();
        let tap =
            Self { address: address.to_string(), target: target.clone(), calls: calls.clone() };
        thread::spawn(move || {
            for caller in listener.incoming().map(Result::unwrap) {
                let callee = TcpStream::connect(&*target.lock().unwrap()).unwrap();
                let calls = calls.clone();
                let back = (callee.try_clone().unwrap(), caller.try_clone().unwrap());
                thread::spawn(move || pump(&back.0, &back.1, |_, answer| vec![answer]));
                thread::spawn(move || {
                    pump(&caller, &callee, |number, call| {
                        calls.lock().unwrap().push(call.clone());
                        edit(number, call)
                    })
                });
            }
        });
        tap
    }

    pub fn passive(target: &str) -> Self {
        Self::new(target, |_, call| vec![call])
    }

    /// What callers have sent since the last time.
    pub fn take(&self) -> Frames {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, edit: impl Fn(usize, Vec<u8>) -> Frames) {
    for (number, payload) in
        std::iter::from_fn(|| frame::read(&mut from, usize::MAX).ok()).enumerate()
    {
        // The callee may hang up at any time.
        edit(number, payload).iter().for_each(|payload| drop(frame::write(&mut to, payload)));
    }
    let _ = to.shutdown(Shutdown::Write);
}

/// Sends frames on a new connection, and returns all answers.
pub fn play(address: &str, frames: &[Vec<u8>]) -> Frames {
    let mut stream = TcpStream::connect(address).unwrap();
    frames.iter().for_each(|payload| drop(frame::write(&mut stream, payload)));
    std::iter::from_fn(|| frame::read(&mut stream, usize::MAX).ok()).collect()
}
