//! Each request is authenticated before its body is read.

use std::{convert::Infallible, sync::Arc, time::Instant};

use axum::{
    Json, Router,
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use priviot_api::{
    Cloud, DELIVER_PATH, Feed, INGEST_PATH, NewOwner, Nothing, OWNERS_PATH, READ_PATH,
    REQUEST_BYTES_MAX, Scope, Token, TokenHash, parse_request,
};
use priviot_error::{Code, Error, Result};
use priviot_frame::{BATCH_BYTES_MAX, Batch};
use priviot_host::{Account, Host};
use priviot_job::wire::{self, Kind};
use priviot_store::Caller;
use tokio_stream::wrappers::ReceiverStream;

use crate::{
    bodies::{Bodies, Held, TRANSFER_TIME},
    identity::InviteToken,
    limits::{Meter, TokenLimits},
    relay::{self, Relay},
    status::Monitor,
};

const OPENAPI: &str = include_str!("../../../../docs/reference/openapi.json");

#[derive(Clone)]
struct Service {
    host: Arc<Host>,
    relay: Option<Arc<Relay>>,
    invite: Arc<InviteToken>,
    limits: TokenLimits,
    meter: Arc<Meter>,
    bodies: Bodies,
    monitor: Arc<Monitor>,
}

struct Refusal {
    status: StatusCode,
    error: Error,
    retry_after_seconds: Option<u64>,
}

type Reply = Result<Response, Refusal>;

pub fn router(
    host: Arc<Host>,
    relay: Option<Arc<Relay>>,
    invite: InviteToken,
    limits: TokenLimits,
    monitor: Arc<Monitor>,
) -> Router {
    let counter = monitor.clone();
    let count = move |response: Response| {
        counter.answered(response.status());
        async { response }
    };
    Router::new()
        .route("/v1/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI)))
        .route(OWNERS_PATH, post(create_owner))
        .route(INGEST_PATH, post(ingest))
        .route(READ_PATH, post(read))
        .route("/v1/{area}/{call}", post(call))
        .fallback(async || no_route(StatusCode::NOT_FOUND, Code::NotFound, "route"))
        .method_not_allowed_fallback(async || {
            no_route(StatusCode::METHOD_NOT_ALLOWED, Code::Usage, "method on this route")
        })
        .layer(map_response(count))
        .with_state(Service {
            host,
            relay,
            invite: invite.into(),
            limits,
            meter: Meter::new(Instant::now()).into(),
            bodies: Bodies::default(),
            monitor,
        })
}

fn no_route(status: StatusCode, code: Code, what: &str) -> Refusal {
    let error = code.error(format!("the server has no such {what}"), "see /v1/openapi.json");
    Refusal { status, ..error.into() }
}

async fn create_owner(State(service): State<Service>, request: Request) -> Reply {
    let offered = bearer(request.headers())?;
    let invite = service.invite.clone();
    // Hashes are compared, so the time that this takes says nothing about the token.
    if offered != blocking(move || invite.current()).await?.hash() {
        return Err(Code::Denied
            .error(
                "the server does not accept this invite",
                "ask its operator for the one that `priviot serve` prints",
            )
            .into());
    }
    let body = service.bodies.read(request, 4 << 10).await?;
    service.charge(None, Scope::Owner, &body)?;
    let new: NewOwner = parse_request(&body)?;
    let owner = blocking(move || service.host.store.create_owner(&new.tokens)).await?;
    tracing::info!(owner = owner.0, "a new owner joined");
    Ok(Json(Nothing {}).into_response())
}

async fn ingest(State(service): State<Service>, request: Request) -> Reply {
    let account = service.account(request.headers(), Scope::Ingest).await?;
    let body = service.bodies.read(request, BATCH_BYTES_MAX).await?;
    service.charge(account.caller.token, account.caller.scope, &body)?;
    let reply = blocking(move || {
        if let Some(refusal) = service.over_storage(account.caller, body.len() as u64)? {
            return Ok(refusal.into_response());
        }
        let batch = Batch::parse(&body).map_err(|error| {
            Code::BadInput.error(
                format!("the batch is refused, as {error}"),
                "see the batch format in the manual",
            )
        })?;
        let ingested = account.ingest(batch);
        service.monitor.ingested(&ingested);
        Ok(Json(ingested?).into_response())
    });
    Ok(reply.await?)
}

async fn read(State(service): State<Service>, request: Request) -> Reply {
    let (account, body) = service.members_request(request).await?;
    let (feed, body) = blocking(move || Ok((parse_request::<Feed>(&body)?, body))).await?;
    let (sender, receiver) = tokio::sync::mpsc::channel::<Result<Vec<u8>, Infallible>>(1);
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        // It stands for the feed's memory.
        let _counted = body;
        let send = |write: &dyn Fn(&mut Vec<u8>) -> std::io::Result<()>| {
            let mut message = Vec::new();
            let sent = write(&mut message).is_ok()
                && runtime.block_on(sender.send_timeout(Ok(message), TRANSFER_TIME)).is_ok();
            sent.then_some(())
                .ok_or_else(|| Code::Unavailable.error("the client stopped reading", "try again"))
        };
        match account
            .read(&feed, &mut |chunk| send(&|message| wire::write(message, Kind::Segments, chunk)))
        {
            Ok(()) => send(&|message| wire::write(message, Kind::End, &[])),
            Err(error) => send(&|message| wire::write_failure(message, &error)),
        }
    });
    let segments = Body::from_stream(ReceiverStream::new(receiver));
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], segments).into_response())
}

async fn call(State(service): State<Service>, request: Request) -> Reply {
    let path = request.uri().path().to_owned();
    let (account, body) = service.members_request(request).await?;
    let kind = if path == DELIVER_PATH { "application/octet-stream" } else { "application/json" };
    let reply = blocking(move || match &service.relay {
        Some(relay) => relay.dispatch(&account, &path, &body),
        None => relay::answer(&account, &path, &body),
    });
    Ok(([(header::CONTENT_TYPE, kind)], reply.await?).into_response())
}

impl Service {
    async fn members_request(&self, request: Request) -> Result<(Account, Held), Refusal> {
        let account = self.account(request.headers(), Scope::Member).await?;
        let body = self.bodies.read(request, REQUEST_BYTES_MAX).await?;
        self.charge(account.caller.token, account.caller.scope, &body).map(|()| (account, body))
    }

    fn charge(&self, token: Option<i64>, scope: Scope, body: &[u8]) -> Result<(), Refusal> {
        let charge = self.limits.charge(scope, body.len());
        self.meter.admit(token, &charge, Instant::now()).map_err(|wait| Refusal {
            status: StatusCode::TOO_MANY_REQUESTS,
            error: Code::Unavailable.error(
                format!(
                    "this token has used its {} bytes for this minute",
                    charge.bytes_per_minute
                ),
                format!("wait, or ask the operator to raise {}", charge.flag),
            ),
            retry_after_seconds: Some(wait.as_secs() + 1),
        })
    }

    fn over_storage(&self, caller: Caller, bytes: u64) -> Result<Option<Refusal>> {
        let bytes_max = self.limits.ingest_bytes_in_all;
        if caller.scope != Scope::Ingest
            || self.host.store.bytes_brought(caller)? + bytes <= bytes_max
        {
            return Ok(None);
        }
        let error = Code::Limit.error(
            format!("this token would pass its limit of {bytes_max} bytes"),
            "use a new token, or ask the operator to raise --token-storage",
        );
        Ok(Some(Refusal { status: StatusCode::INSUFFICIENT_STORAGE, ..error.into() }))
    }

    async fn account(&self, headers: &HeaderMap, needed: Scope) -> Result<Account> {
        let host = self.host.clone();
        let token = bearer(headers)?;
        let caller = blocking(move || host.store.authenticate(token)).await?;
        if needed != Scope::Ingest && caller.scope == Scope::Ingest {
            return Err(
                Code::Denied.error("this token may only send frames", "use an owner's home")
            );
        }
        Ok(Account { host: self.host.clone(), caller })
    }
}

fn bearer(headers: &HeaderMap) -> Result<TokenHash> {
    let text =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = text
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .and_then(|(_, hex)| Token::from_hex(hex.trim()));
    let hint = "send the header `Authorization: Bearer` with the token's 64 hexadecimal digits";
    token
        .map(|token| token.hash())
        .ok_or_else(|| Code::Denied.error("the request has no token", hint))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let failed =
        |_| Err(Code::Io.error("the server failed on this request", "see the server's log"));
    tokio::task::spawn_blocking(work).await.unwrap_or_else(failed)
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.code {
            Code::Usage | Code::BadInput | Code::Ambiguous | Code::NewerFormat => {
                StatusCode::BAD_REQUEST
            }
            Code::Denied => StatusCode::UNAUTHORIZED,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Conflict | Code::AlreadyExists => StatusCode::CONFLICT,
            Code::Limit => StatusCode::PAYLOAD_TOO_LARGE,
            Code::NoResult
            | Code::TrustRefused
            | Code::Tampered
            | Code::Withheld
            | Code::Rollback => StatusCode::UNPROCESSABLE_ENTITY,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::Io | Code::OutputClosed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error, retry_after_seconds: None }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self { status, error, retry_after_seconds } = self;
        tracing::warn!(status = status.as_u16(), cause = &*error.cause, "a request was refused");
        let retry = retry_after_seconds.map(|seconds| [(header::RETRY_AFTER, seconds)]);
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, retry, challenge, Json(error)).into_response()
    }
}
