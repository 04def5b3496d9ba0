//! One client's messages, from the handshake to its last.

use std::{io, sync::Arc, task::Poll, time::Duration};

use futures::{StreamExt, future::poll_fn};
use pgwire::{
    api::{ClientInfo, NoopHandler, PgWireConnectionState, cancel::DefaultCancelHandler},
    error::{ErrorInfo, PgWireError},
    messages::{PgWireFrontendMessage as Message, startup::Startup},
    tokio::server::{negotiate_tls, process_error, process_message},
};
use priviot_service::Stop;
use priviot_sql::{Fault, Settings};
use tokio::{
    net::TcpStream,
    time::{Instant, timeout_at},
};

use crate::{Shared, statements::Session};

const LOGIN_TIME: Duration = Duration::from_secs(30);
/// The protocol allows a gigabyte, even before the password.
const MESSAGE_BYTES_MAX: usize = 4 << 20;

pub async fn serve(socket: TcpStream, shared: Arc<Shared>, mut stop: Stop) {
    tokio::select! {
        // A client that is gone needs no word.
        _ = converse(socket, shared) => {}
        () = stop.due() => {}
    }
}

async fn converse(socket: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    let deadline = Instant::now() + LOGIN_TIME;
    let login = &shared.login;
    let Some(mut client) = timeout_at(deadline, negotiate_tls(socket, login.tls.clone())).await??
    else {
        return Ok(());
    };
    let mut session = Arc::new(Session::new(&shared, shared.settings.clone()));
    let mut startup = Arc::new(login.handler(&shared.settings));
    let cancel = Arc::new(DefaultCancelHandler::new(login.connections.clone()));
    loop {
        use PgWireConnectionState::{AuthenticationInProgress, AwaitingStartup};
        let is_stranger = matches!(client.state(), AwaitingStartup | AuthenticationInProgress);
        let next = poll_fn(|context| match client.poll_next_unpin(context) {
            Poll::Pending if client.read_buffer().len() > MESSAGE_BYTES_MAX => Poll::Ready(None),
            other => other,
        });
        let message = match if is_stranger { timeout_at(deadline, next).await? } else { next.await }
        {
            None | Some(Err(_) | Ok(Message::Terminate(_))) => return Ok(()),
            Some(Ok(message)) => message,
        };
        if let Message::Startup(start) = &message {
            let settings = match settings_of(start, &shared.settings) {
                _ if login.tls.is_some() && !client.is_secure() => {
                    Err("this server takes only TLS; connect with sslmode=require".into())
                }
                settings => settings.map_err(|fault| fault.error.to_string()),
            };
            match settings {
                Ok(settings) => {
                    startup = Arc::new(login.handler(&settings));
                    session = Arc::new(Session::new(&shared, settings));
                }
                Err(cause) => return process_error(&mut client, refusal(cause), false).await,
            }
        }
        let is_last = matches!(message, Message::CancelRequest(_));
        let awaits_sync = message.is_extended_query();
        let copy = Arc::new(NoopHandler);
        let handled = process_message(
            message,
            &mut client,
            startup.clone(),
            session.clone(),
            session.clone(),
            copy,
            cancel.clone(),
        );
        match handled.await {
            // After any other error the library would count the client as logged in.
            Err(error) if is_stranger && !error.is_fatal() => {
                return process_error(&mut client, refusal(error.to_string()), false).await;
            }
            Err(error) if error.is_fatal() => {
                return process_error(&mut client, error, awaits_sync).await;
            }
            Err(error) => process_error(&mut client, error, awaits_sync).await?,
            Ok(()) if is_last => return Ok(()),
            Ok(()) => {}
        }
    }
}

/// A client may name its zone as it connects.
fn settings_of(start: &Startup, usual: &Settings) -> Result<Settings, Fault> {
    let options = start.parameters.get("options").into_iter().flat_map(|all| all.split(' '));
    let options = options.filter_map(|option| {
        option.trim_start_matches("-c").trim_start_matches('-').split_once('=')
    });
    let mut all = start.parameters.iter().map(|(name, value)| (&**name, &**value)).chain(options);
    match all.find(|(name, _)| name.eq_ignore_ascii_case("timezone")) {
        Some((_, zone)) => Ok(Settings::new(Some(zone))?),
        None => Ok(usual.clone()),
    }
}

fn refusal(cause: String) -> PgWireError {
    PgWireError::UserError(ErrorInfo::new("FATAL".into(), "28000".into(), cause).into())
}
