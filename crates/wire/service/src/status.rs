//! `/health`, and `/metrics` in Prometheus's text format.

use std::{fmt::Display, sync::Arc};

use axum::{
    Json, Router,
    http::{StatusCode, header},
    routing::get,
};
use serde_json::json;
use tokio::task::spawn_blocking;

pub trait Status: Send + Sync + 'static {
    /// None means healthy.
    fn problems(&self) -> Vec<String>;

    fn measure(&self, metrics: &mut Metrics);
}

/// Names are constants. Only the values of labels come from outside, and those are escaped.
#[derive(Default)]
pub struct Metrics {
    page: String,
    family: &'static str,
}

impl Metrics {
    /// A name that ends in `_total` is a counter, and any other a gauge.
    pub fn family(&mut self, name: &'static str, help: &'static str) -> &mut Self {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.page += &format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self.family = name;
        self
    }

    pub fn value(&mut self, value: impl Display) {
        self.page += &format!("{} {value}\n", self.family);
    }

    pub fn labelled(&mut self, labels: &[(&'static str, &str)], value: impl Display) {
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let labels = Vec::from_iter(
            labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))),
        );
        self.page += &format!("{}{{{}}} {value}\n", self.family, labels.join(","));
    }
}

pub fn status_routes(status: Arc<impl Status>) -> Router {
    let measured = status.clone();
    let health = async move || {
        let problems = spawn_blocking(move || status.problems()).await;
        let problems = problems.unwrap_or_else(|error| vec![error.to_string()]);
        let code =
            if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        (code, Json(json!({"healthy": problems.is_empty(), "problems": problems})))
    };
    let metrics = async move || {
        let page = spawn_blocking(move || {
            let mut metrics = Metrics::default();
            measured.measure(&mut metrics);
            ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.page)
        });
        page.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/health", get(health)).route("/metrics", get(metrics))
}
