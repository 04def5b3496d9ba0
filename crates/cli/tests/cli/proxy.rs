//! A server that has gone bad: it holds the real TLS key, sees all traffic in the clear, and may
//! change any of it on its way to and from an honest store. Where the store can have two
//! servers, it sends every other request to the second, as the worst load balancer would.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use priviot_api::{Invite, Token};
use priviot_client::Client;
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::Value;

use crate::support::Server;

#[derive(Clone)]
pub struct Exchange {
    pub path: String,
    pub request: Vec<u8>,
    pub reply: Vec<u8>,
}

type Edit = Box<dyn FnMut(&str, &mut Vec<u8>) + Send>;

#[derive(Default)]
struct State {
    traffic: Vec<Exchange>,
    requests: Option<Edit>,
    replies: Option<Edit>,
}

pub struct Proxy {
    pub invite: String,
    state: Arc<Mutex<State>>,
    _twin: Option<Server>,
}

impl Proxy {
    pub fn before(server: &Server) -> Self {
        let pem = server.tls_pem();
        let chain = vec![CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
        let tls = ServerConfig::builder_with_provider(priviot_api::crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap();
        let tls = Arc::new(tls.with_no_client_auth().with_single_cert(chain, key).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let invite =
            server.invite.replace(&server.address(), &listener.local_addr().unwrap().to_string());
        let twin = server.twin();
        let state = Arc::<Mutex<State>>::default();
        let invites =
            [server].into_iter().chain(&twin).map(|server| server.invite.parse().unwrap());
        let upstream = Arc::new(Mutex::new(Vec::<Invite>::from_iter(invites)));
        let shared = state.clone();
        thread::spawn(move || {
            for socket in listener.incoming() {
                let socket = socket.unwrap();
                socket.set_nodelay(true).unwrap();
                let stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                let upstream = upstream.clone();
                let state = shared.clone();
                thread::spawn(move || relay(stream, &upstream, &state));
            }
        });
        Self { invite, state, _twin: twin }
    }

    /// What went by since the last call.
    pub fn take_traffic(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state.lock().unwrap().traffic)
    }

    pub fn behave(&self) {
        *self.state.lock().unwrap() = State::default();
    }

    /// Runs the command, and kills it once the store has carried out its `nth` request. False if it
    /// ended before that.
    pub fn kill_after(&self, nth: usize, mut command: std::process::Command) -> bool {
        let mut state = self.state.lock().unwrap();
        let mut child = command.spawn().unwrap();
        let pid = child.id();
        let mut seen = 0;
        state.replies = Some(Box::new(move |_, _| {
            seen += 1;
            if seen == nth {
                std::process::Command::new("sh")
                    .args(["-c", &format!("kill -9 {pid}")])
                    .status()
                    .unwrap();
            }
        }));
        drop(state);
        let status = child.wait().unwrap();
        self.behave();
        status.code().is_none()
    }

    pub fn edit_requests(
        &self,
        path: &'static str,
        edit: impl FnMut(&mut Vec<u8>) + Send + 'static,
    ) {
        self.behave();
        self.state.lock().unwrap().requests = Some(only(path, edit));
    }

    pub fn edit_replies(
        &self,
        path: &'static str,
        edit: impl FnMut(&mut Vec<u8>) + Send + 'static,
    ) {
        self.behave();
        self.state.lock().unwrap().replies = Some(only(path, edit));
    }
}

fn only(wanted: &'static str, mut edit: impl FnMut(&mut Vec<u8>) + Send + 'static) -> Edit {
    Box::new(move |path, body| {
        if path == wanted {
            edit(body);
        }
    })
}

pub fn as_json(mut edit: impl FnMut(&mut Value)) -> impl FnMut(&mut Vec<u8>) {
    move |body| {
        let mut value = serde_json::from_slice(body).unwrap();
        edit(&mut value);
        *body = serde_json::to_vec(&value).unwrap();
    }
}

fn relay(
    stream: StreamOwned<ServerConnection, TcpStream>,
    upstream: &Mutex<Vec<Invite>>,
    state: &Mutex<State>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let head: Vec<_> = stream
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
            return Ok(());
        };
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap();
        let mut request = vec![0; header("content-length: ").parse().unwrap()];
        stream.read_exact(&mut request)?;
        state.lock().unwrap().requests.iter_mut().for_each(|edit| edit(path, &mut request));

        let token = Token::from_hex(header("authorization: Bearer ")).unwrap();
        let mut status = 200;
        let mut reply = Vec::new();
        let address = {
            let mut servers = upstream.lock().unwrap();
            servers.rotate_left(1);
            servers[0].address.clone()
        };
        match Client::new(Invite { token, address }).post(path, &request) {
            Ok(mut body) => drop(body.read_to_end(&mut reply)?),
            Err(error) => (status, reply) = (400, serde_json::to_vec(&error)?),
        }
        let mut state = state.lock().unwrap();
        state.replies.iter_mut().for_each(|edit| edit(path, &mut reply));
        state.traffic.push(Exchange { path: path.into(), request, reply: reply.clone() });
        drop(state);
        let head = format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n", reply.len());
        stream.get_mut().write_all(&[head.as_bytes(), &reply].concat())?;
        stream.get_mut().flush()?;
    }
}
