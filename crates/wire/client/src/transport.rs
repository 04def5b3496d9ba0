//! ureq cannot be given a certificate verifier, so it is given a transport.

use std::{
    io::{Read, Write},
    sync::Arc,
};

use priviot_api::{CertificateCheck, Pin, tls_client};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, pki_types::ServerName};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

#[derive(Debug)]
pub struct Tls(Arc<ClientConfig>);

impl Tls {
    pub fn new(pin: Option<Pin>) -> Self {
        let builder = pin.map(Pin::into_client).unwrap_or_else(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            tls_client().with_root_certificates(roots)
        });
        Self(Arc::new(builder.with_no_client_auth()))
    }
}

pub struct Connection {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Connection")
    }
}

impl<Tcp: Transport> Connector<Tcp> for Tls {
    type Out = Connection;

    fn connect(
        &self,
        details: &ConnectionDetails,
        tcp: Option<Tcp>,
    ) -> Result<Option<Connection>, ureq::Error> {
        let tcp = tcp.ok_or(ureq::Error::ConnectionFailed)?;
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(|_| ureq::Error::HostNotFound)?;
        let session = ClientConnection::new(self.0.clone(), name).map_err(std::io::Error::other)?;
        let socket = TransportAdapter::new(tcp.boxed(), details.current_time.clone());
        let buffers = LazyBuffers::new(
            details.config.input_buffer_size(),
            details.config.output_buffer_size(),
        );
        Ok(Some(Connection { stream: StreamOwned::new(session, socket), buffers }))
    }
}

impl Connection {
    /// ureq bounds whole phases. This bounds each wait, so that a long download may go on while a
    /// silent server is given up on.
    fn bound_wait(&mut self, mut timeout: NextTimeout) {
        timeout.after = timeout.after.min(crate::SILENCE_MAX.into());
        self.stream.sock.set_timeout(timeout);
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, bytes: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.bound_wait(timeout);
        self.stream.write_all(&self.buffers.output()[..bytes])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.bound_wait(timeout);
        let bytes = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(bytes);
        Ok(bytes > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
