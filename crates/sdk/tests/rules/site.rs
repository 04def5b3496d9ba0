//! A home in a temporary folder, whose requests and replies are JSON.

use std::{cell::RefCell, fs, path::PathBuf};

use priviot_catalogue::Enrolment;
use priviot_error::{Code, Result};
use priviot_frame::{Cell, Layout, Sealer};
use priviot_sdk::{
    Owner, Request, Rows, Style, User,
    exports::Export,
    homes::Init,
    imports::{ImportFiles, Ingest, SealedFrames},
    statistics::Stats,
    streams::AddStream,
};
use priviot_table::Format;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub struct Site {
    folder: tempfile::TempDir,
    pub owner: RefCell<Owner>,
}

pub struct Sure;

impl User for Sure {
    fn confirm(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

impl Site {
    pub fn without_home() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { owner: Owner::at(folder.path().join("home")).into(), folder }
    }

    pub fn new() -> Self {
        let site = Self::without_home();
        site.perform(Init::default()).unwrap();
        site
    }

    pub fn perform<R: Request>(&self, request: R) -> Result<Value> {
        Ok(json!(self.owner.borrow_mut().perform(request, &Sure)?))
    }

    pub fn try_ask<R: Request + DeserializeOwned>(&self, request: Value) -> Result<Value> {
        self.perform(serde_json::from_value::<R>(request).unwrap())
    }

    #[track_caller]
    pub fn ask<R: Request + DeserializeOwned>(&self, request: Value) -> Value {
        self.try_ask::<R>(request).unwrap()
    }

    pub fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// Into the stream `s`, from a file named data.csv.
    pub fn try_import(&self, content: &str, settings: Value) -> Result<Value> {
        let request = json!({"stream": "s", "files": [self.write("data.csv", content)]});
        self.try_ask::<ImportFiles>(with(request, settings))
    }

    #[track_caller]
    pub fn import(&self, content: &str, settings: Value) -> Value {
        self.try_import(content, settings).unwrap()
    }

    pub fn stats(&self, stream: &str) -> Value {
        self.ask::<Stats>(json!({"stream": stream}))
    }

    /// The stream `s`.
    pub fn export(&self, format: Format) -> String {
        let mut text = Vec::new();
        let style = Style::plain(format);
        self.perform(Export { stream: "s".into(), rows: Rows::default(), out: &mut text, style })
            .unwrap();
        String::from_utf8(text).unwrap()
    }

    /// A stream whose devices send a time and one number.
    pub fn add_stream(&self, name: &str, field: &str) {
        self.ask::<AddStream>(
            json!({"name": name, "fields": ["time:time", format!("{field}:f32")]}),
        );
    }

    pub fn device(&self, stream: &str, name: &str) -> Device {
        let mut owner = self.owner.borrow_mut();
        let session = owner.session(&Sure).unwrap();
        let enrolment = Enrolment::new(stream, vec![name.into()]);
        let enrolled = session.commit(|draft| draft.enrol(&enrolment, None)).unwrap().remove(0);
        Device {
            sealer: enrolled.into_sealer(),
            layout: session.catalogue().live_layout(stream).unwrap(),
        }
    }

    pub fn ingest(&self, frames: &[Vec<u8>]) {
        self.perform(Ingest { frames: SealedFrames::Bytes(frames.into()), invite: None }).unwrap();
    }
}

pub struct Device {
    sealer: Sealer,
    layout: Layout,
}

impl Device {
    pub fn seal(&mut self, seconds: i64, value: f64) -> Vec<u8> {
        let mut payload = vec![1];
        let mut frame = Vec::new();
        let cells = [Cell::Time(i128::from(seconds) * 1_000_000_000), Cell::Number(value)];
        self.layout.pack(cells, &mut payload).unwrap();
        self.sealer.seal(&payload, &mut frame).unwrap();
        frame
    }
}

/// The request with these members too.
pub fn with(mut request: Value, more: Value) -> Value {
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

#[track_caller]
pub fn assert_refused(outcome: Result<Value>, code: Code, text: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code == code && format!("{error}; {}", error.hint).contains(text), "{error:?}");
}

#[track_caller]
pub fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() < 1e-6, "{found} is not {expected}");
}

/// The message of the warning with this code.
pub fn warning<'a>(reply: &'a Value, code: &str) -> Option<&'a str> {
    let mut warnings = reply["warnings"].as_array().unwrap().iter();
    warnings.find(|warning| warning["code"] == code)?["message"].as_str()
}
