//! Messages by HTTP. A status of 204 means that their frames are in the spool.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use priviot_error::{Code, Result};
use priviot_frame::BatchBuilder;
use tokio::{task::spawn_blocking, time::timeout};

use crate::{
    admission::{Found, Rejection},
    config::{self, Webhook},
    format::Format,
    intake::{Intake, Link},
    key_file::KEY_NOT_SAVED,
    lock,
    message::{self, MESSAGE_BYTES_MAX},
    spool::Source,
};

const LINK: Link = "webhook";
const SECRET_CHARACTERS_MIN: usize = 16;
const TRANSFER_TIME: Duration = Duration::from_secs(30);

pub fn secret(webhook: &Webhook) -> Result<blake3::Hash> {
    let secret = config::secret(&webhook.secret_file)?;
    if secret.len() < SECRET_CHARACTERS_MIN || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Code::BadInput.error(
            format!("{} is no usable secret", webhook.secret_file.display()),
            format!(
                "write at least {SECRET_CHARACTERS_MIN} random ASCII characters, with no space"
            ),
        ));
    }
    Ok(blake3::hash(secret.as_bytes()))
}

pub fn routes(intake: Arc<Intake>, secret: blake3::Hash) -> Router {
    Router::new().route("/{*path}", post(handle)).with_state((intake, secret))
}

async fn handle(
    State((intake, secret)): State<(Arc<Intake>, blake3::Hash)>,
    Path(path): Path<String>,
    request: Request,
) -> Response {
    let Err(rejection) = receive(intake.clone(), secret, path, request).await else {
        return StatusCode::NO_CONTENT.into_response();
    };
    intake.reject(LINK, &rejection, 1);
    let (status, code, hint) = match rejection.reason {
        "denied" => (StatusCode::UNAUTHORIZED, Code::Denied, "send `Authorization: Bearer SECRET`"),
        "unknown_path" => (StatusCode::NOT_FOUND, Code::NotFound, "see the gateway's manual"),
        "too_large" => (StatusCode::PAYLOAD_TOO_LARGE, Code::Limit, "send at most 128 KiB"),
        "no_room" | KEY_NOT_SAVED => {
            (StatusCode::SERVICE_UNAVAILABLE, Code::Unavailable, "send it again later")
        }
        _ => (StatusCode::BAD_REQUEST, Code::BadInput, "check the path and the gateway's settings"),
    };
    (status, Json(code.error(rejection.detail, hint))).into_response()
}

async fn receive(
    intake: Arc<Intake>,
    secret: blake3::Hash,
    path: String,
    request: Request,
) -> Result<(), Rejection> {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    if !given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && blake3::hash(given.trim().as_bytes()) == secret
    }) {
        return Err(Rejection::new("denied", "the secret is absent or wrong"));
    }
    let (format, origin) = path.split_once('/').unwrap_or((&path, ""));
    let format = Format::named(format)
        .ok_or_else(|| Rejection::new("unknown_path", "the path names no format"))?;
    let body =
        timeout(TRANSFER_TIME, axum::body::to_bytes(request.into_body(), MESSAGE_BYTES_MAX)).await;
    let body = body.ok().and_then(Result::ok);
    let body =
        body.ok_or_else(|| Rejection::new("too_large", "the body is too large or too slow"))?;
    let origin = origin.to_owned();
    let taken = spawn_blocking(move || {
        let no_room = |error: priviot_error::Error| Rejection::new("no_room", error.cause);
        // Asked first, since a frame that is sealed and then refused would show as a gap.
        let room = lock(&intake.spool).room(Source::CanWait);
        room.inspect_err(|error| intake.report("spool", Some(&error.cause))).map_err(no_room)?;
        let mut batch = BatchBuilder::default();
        let found = message::unpack(format, &origin, &body, &intake.sealers, &mut batch);
        intake.store(LINK, &batch, Source::CanWait).map_err(no_room)?;
        if found? == Found::OtherEvent {
            intake.ignore(LINK);
        }
        Ok(())
    });
    taken.await.unwrap_or_else(|error| Err(Rejection::new("no_room", error.to_string())))
}
