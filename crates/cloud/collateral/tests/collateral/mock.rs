//! A web server on loopback that answers exact paths and records what it was asked.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread::{self, JoinHandle},
};

use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: Vec::new(), body: body.into() }
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::ok("") }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

#[derive(Default)]
pub struct State {
    pub routes: HashMap<String, Answer>,
    /// Answers the next request, whatever its path.
    pub once: Option<Answer>,
    pub asked: Vec<String>,
    stopped: bool,
}

pub struct Mock {
    pub url: String,
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

impl Mock {
    pub fn start(routes: HashMap<String, Answer>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let state = Arc::new(Mutex::new(State { routes, ..State::default() }));
        let shared = state.clone();
        let thread = thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                if shared.lock().unwrap().stopped {
                    break;
                }
                // Clients hang up on a certificate or a body that they refuse.
                let _ = match tls.clone().map(|config| ServerConnection::new(config).unwrap()) {
                    Some(session) => answer(StreamOwned::new(session, socket), &shared),
                    None => answer(socket, &shared),
                };
            }
        });
        Self { url, address, state, thread: Some(thread) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Changes the answer of the one route that contains `part`.
    pub fn change(&self, part: &str, change: impl FnOnce(&mut Answer)) {
        change(self.state().routes.iter_mut().find(|route| route.0.contains(part)).unwrap().1);
    }

    pub fn requests(&self) -> usize {
        self.state().asked.len()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.state().stopped = true;
        TcpStream::connect(self.address).unwrap();
        self.thread.take().unwrap().join().unwrap();
    }
}

fn answer(mut stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let Answer { status, headers, body } = {
        let mut state = state.lock().unwrap();
        state.asked.push(path.into());
        let found = state.once.take().or_else(|| state.routes.get(path).cloned());
        found.unwrap_or(Answer::status(404))
    };
    let headers: String =
        headers.iter().map(|(name, text)| format!("{name}: {text}\r\n")).collect();
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n"
    );
    stream.write_all(&[head.as_bytes(), &body].concat())?;
    stream.flush()
}
