mod cloud;
mod fleet;
mod jobs;
mod series;
mod train;

use std::sync::{Arc, PoisonError};

use axum::{
    Router,
    body::Bytes,
    extract::{RawQuery, State},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
    },
    response::{Html, IntoResponse, Response},
    routing::{MethodRouter, get},
};
use maud::Markup;
use priviot_catalogue::Catalogue;
use priviot_error::{Error, Result};
use priviot_sdk::{
    Owner, Request, Unattended,
    streams::{ListStreams, StreamInfo},
};

use crate::{Site, layout};

/// The fields of a query or a form, in order.
struct Form(Vec<(String, String)>);

struct Visit<'a> {
    site: &'a Site,
    owner: &'a mut Owner,
    form: Form,
    is_submitted: bool,
}

type Render = fn(Visit<'_>) -> Result<Markup>;

impl Form {
    /// Empty if there is none.
    fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// None if it is blank.
    fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|text| !text.is_empty())
    }

    fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }
}

impl Visit<'_> {
    fn perform<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        self.owner.perform(request, &Unattended)
    }

    /// As of the last request.
    fn catalogue(&mut self) -> Result<&Catalogue> {
        self.owner.catalogue(&Unattended)
    }

    /// All streams' names, and the chosen one or else the first. None if there is no stream.
    fn streams(&mut self) -> Result<Option<(Vec<String>, StreamInfo)>> {
        let streams = self.perform(ListStreams {})?;
        let names = streams.iter().map(|stream| stream.name.clone()).collect();
        let place =
            streams.iter().position(|stream| stream.name == self.form.get("stream")).unwrap_or(0);
        Ok(streams.into_iter().nth(place).map(|stream| (names, stream)))
    }
}

fn no_streams() -> Markup {
    layout::empty(
        "There are no readings yet. Import a file, or enrol a device:",
        "priviot import readings.csv --stream beds",
    )
}

/// A failed query keeps its page and its form, so that it can be corrected.
fn or_error(result: Result<Markup>) -> Markup {
    result.unwrap_or_else(|error| layout::error(&error))
}

async fn answer(
    site: Arc<Site>,
    title: &'static str,
    render: Render,
    fields: Vec<u8>,
    is_submitted: bool,
) -> Response {
    let page = tokio::task::spawn_blocking(move || {
        let owner = &mut *site.owner.lock().unwrap_or_else(PoisonError::into_inner);
        let form = Form(form_urlencoded::parse(&fields).into_owned().collect());
        let content = render(Visit { site: &site, owner, form, is_submitted });
        let status = content.as_ref().map_or(StatusCode::SERVICE_UNAVAILABLE, |_| StatusCode::OK);
        (
            status,
            Html(
                layout::page(
                    title,
                    site.engine,
                    content.unwrap_or_else(|error: Error| layout::error(&error)),
                )
                .into_string(),
            ),
        )
    });
    page.await.map_or_else(
        |_| StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        IntoResponse::into_response,
    )
}

fn page(title: &'static str, render: Render) -> MethodRouter<Arc<Site>> {
    get(move |State(site), RawQuery(query)| {
        answer(site, title, render, query.unwrap_or_default().into(), false)
    })
    .post(move |State(site), body: Bytes| answer(site, title, render, body.into(), true))
}

async fn last_model(State(site): State<Arc<Site>>) -> Response {
    let model = site
        .last_model
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .as_ref()
        .map(|model| model.to_json());
    model
        .map(|json| {
            ([(CONTENT_TYPE, "application/json"), (CONTENT_DISPOSITION, "attachment")], json)
        })
        .ok_or(StatusCode::NOT_FOUND)
        .into_response()
}

pub fn routes(site: Arc<Site>) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/{token}/", page(layout::FLEET, fleet::render))
        .route("/{token}/series", page(layout::READINGS, series::render))
        .route("/{token}/train", page(layout::TRAIN, train::render))
        .route("/{token}/jobs", page(layout::JOBS, jobs::render))
        .route("/{token}/cloud", page(layout::CLOUD, cloud::render))
        .route("/{token}/model.json", get(last_model))
        .route(
            "/{token}/style.css",
            asset("text/css; charset=utf-8", include_str!("../../assets/style.css")),
        )
        .route(
            "/{token}/app.js",
            asset("text/javascript; charset=utf-8", include_str!("../../assets/app.js")),
        )
        .route("/{token}/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .with_state(site)
}
