//! Keeps out other users of the machine, and other sites in the owner's browser.
//!
//! The token is in the path and not in a cookie, which every port of the machine would be sent.

use std::sync::{Arc, OnceLock};

use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
};
use priviot_job::Digest;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

fn digest(token: &str) -> Digest {
    Digest::of("priviot 1 dashboard", &[token.as_bytes()])
}

fn refusal(request: &Request, token: Digest, port: u16) -> Option<&'static str> {
    let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    // Another name for this address is how a site would reach it as its own origin.
    let Some(host) = text(header::HOST).filter(|host| {
        ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{port}"))
    }) else {
        return Some("This dashboard answers only as 127.0.0.1 or localhost.");
    };
    let is_own_origin = text(header::ORIGIN)
        .map_or(request.method() == Method::GET, |origin| origin == format!("http://{host}"));
    if !is_own_origin {
        return Some("This dashboard answers only its own pages.");
    }
    // Digests are compared, so the time that this takes says nothing about the token.
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    (digest(given) != token)
        .then_some("Open the whole address that `priviot ui` printed; it changes at each start.")
}

/// The port must be set once it is known.
pub fn guarded(routes: Router, token: &str) -> (Router, Arc<OnceLock<u16>>) {
    let token = digest(token);
    let port = Arc::new(OnceLock::new());
    let bound = port.clone();
    let guard = move |request: Request, next: Next| {
        let refusal = refusal(&request, token, port.get().copied().unwrap_or(0));
        async move {
            let mut response: Response = match refusal {
                Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
                None => next.run(request).await,
            };
            for (name, value) in HEADERS {
                response.headers_mut().insert(name, HeaderValue::from_static(value));
            }
            response
        }
    };
    (
        routes.fallback((StatusCode::NOT_FOUND, "There is no such page.")).layer(from_fn(guard)),
        bound,
    )
}
