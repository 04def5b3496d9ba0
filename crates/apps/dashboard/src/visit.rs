//! What a page has at hand while it is made.

use std::cell::RefCell;

use axum::http::StatusCode;
use jiff::{Timestamp, tz::TimeZone};
use maud::{Markup, html};
use priviot_error::{Doubt, Error, Message, Result, Warning};
use priviot_sdk::{Owner, Progress, Request, User, streams::ListStreams};

use crate::{
    Site,
    form::Form,
    layout, lock,
    pages::Page,
    work::{Ending, Work},
};

pub struct Visit<'a> {
    pub site: &'a Site,
    pub page: &'static Page,
    pub form: &'a Form,
    pub owner: &'a mut Owner,
    /// The home's.
    pub zone: TimeZone,
    /// The page's own, unless it is about one thing.
    pub title: String,
    watcher: Watcher<'a>,
}

struct Watcher<'a> {
    work: &'a Work,
    warnings: RefCell<Vec<Warning>>,
}

impl User for Watcher<'_> {
    fn progress(&self, progress: Progress) {
        *lock(&self.work.progress) = Some(progress);
    }

    fn warn(&self, warning: &Warning) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
}

impl<'a> Visit<'a> {
    pub fn new(site: &'a Site, work: &'a Work, owner: &'a mut Owner) -> Self {
        let page = work.task.page;
        let watcher = Watcher { work, warnings: RefCell::default() };
        Self {
            site,
            page,
            form: &work.task.form,
            owner,
            zone: TimeZone::UTC,
            title: page.title.into(),
            watcher,
        }
    }

    pub fn carry_out(mut self) -> Ending {
        let task = &self.watcher.work.task;
        let page = self.page;
        let zone =
            self.owner.timezone().and_then(|name| priviot_table::parse_zone(name.as_deref()));
        let is_ready = zone.map(|zone| self.zone = zone);
        if let Some(act) = page.act.filter(|_| task.is_action) {
            return is_ready
                .and_then(|()| act(&mut self))
                .map_or_else(Ending::Failed, Ending::Done);
        }
        let content = is_ready.and_then(|()| (page.view)(&mut self));
        let status = content.as_ref().map_or_else(layout::status_of, |_| StatusCode::OK);
        let content = html! {
            @match &task.after {
                Some(Ok(done)) => @if let Some(notice) = &done.notice { p.notice role="status" { (notice) } },
                Some(Err(error)) => (page.error(error)),
                None => {},
            }
            (self.or_error(content))
        };
        Ending::Shown(status, layout::page(page, &self.title, self.site.engine, content))
    }

    pub fn perform<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        self.watcher.work.interruption.check()?;
        self.owner.perform(request, &self.watcher)
    }

    /// For what a form offers. After a failure it goes by the catalogue as it was last seen, so
    /// that the filled form comes back even if the store does not.
    pub fn recall<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        match self.failure() {
            Some(_) => request.perform(self.owner, &self.watcher),
            None => self.perform(request),
        }
    }

    /// Of the action that led back to this form.
    pub fn failure(&self) -> Option<&'a Error> {
        self.watcher.work.task.after.as_ref()?.as_ref().err()
    }

    pub fn stream_names(&mut self) -> Result<Vec<String>> {
        Ok(self.recall(ListStreams {})?.into_iter().map(|stream| stream.name).collect())
    }

    /// A part that fails leaves the rest of its page, and so the form that can mend it.
    pub fn or_error(&self, part: Result<Markup>) -> Markup {
        part.unwrap_or_else(|error| self.page.error(&error))
    }

    /// Those since it was last called. A result has its own mark of a simulation.
    pub fn warnings(&self) -> Markup {
        self.warnings_worded(|message| self.page.worded(message))
    }

    pub fn warnings_worded(&self, word: impl Fn(&Message) -> String) -> Markup {
        let warnings = self.watcher.warnings.take();
        html! { @for warning in warnings.iter().filter(|own| own.code != Doubt::Simulated) {
            p.warning { (word(&warning.message)) }
        } }
    }

    pub fn time(&self, time: Timestamp) -> Markup {
        html! { time datetime=(format!("{time:.3}")) { (self.clock(time)) } }
    }

    /// The same as plain text.
    pub fn clock(&self, time: Timestamp) -> String {
        time.to_zoned(self.zone.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }
}
