//! A file is dropped, shown as it will be read, and imported once that is confirmed.

mod settings;

use std::path::Path;

use maud::{Markup, html};
use priviot_error::{Code, Error, Result, setting::STREAM};
use priviot_sdk::{
    imports::{FileReport, ImportFiles, ListImports},
    streams::describe_type,
};

use self::settings::{OWN, READING};
use super::{Done, Page, readings};
use crate::{
    controls::{Control, button, draw_all, hidden, once},
    form::{Form, link},
    layout,
    text::{count, plural},
    visit::Visit,
};

pub static PAGE: Page = Page {
    controls: &[&OWN, &READING],
    act: Some(act),
    changes_the_catalogue: true,
    ..Page::new("import", "Import", view)
};

const ROWS: usize = 50;

fn view(visit: &mut Visit<'_>) -> Result<Markup> {
    let upload = visit.form.filled("upload").map(|id| visit.site.uploads.find(id));
    if let Some(Ok(upload)) = &upload {
        return preview(visit, &upload.path);
    }
    let past = past(visit);
    Ok(html! {
        @if let Some(Err(error)) = &upload { (visit.page.error(error)) }
        div #drop .empty {
            label { "Drop a file here, or choose one " input type="file"; }
            p { "CSV, TSV, xlsx, Parquet, JSON Lines or SenML, gzipped or not. Nothing is stored until you have seen how it is read." }
            p #upload-state role="status" {}
            noscript { p { "This takes JavaScript. Without it, use " code { "priviot import" } "." } }
        }
        (visit.or_error(past))
    })
}

fn past(visit: &mut Visit<'_>) -> Result<Markup> {
    let mut imports = visit.perform(ListImports { stream: None })?;
    imports.sort_by_key(|import| std::cmp::Reverse(import.imported_at));
    let (shown, pager) = layout::paged(&imports, ROWS, PAGE.path, visit.form)?;
    let head =
        html! { th { "File" } th { "Stream" } th.n { "Rows" } th { "Imported" } th { "Id" } };
    let body = html! { @for import in shown { tr {
        td { (import.file) } td { a href=(link(readings::PAGE.path, &[("stream", &import.stream)])) { (import.stream) } }
        td.n { (count(import.rows)) } td { @match import.imported_at { Some(time) => (visit.time(time)), None => "not finished" } } td { (import.id) }
    } } };
    Ok(html! { @if !imports.is_empty() {
        h2 { "Past imports" } (layout::table("Past imports", head, body)) (pager)
        p.note { code { "priviot import undo ID" } " erases one." }
    } })
}

/// The folder in which an upload waits means nothing to its reader.
fn without_folder(error: Error, file: &Path) -> Error {
    let folder = format!("{}/", priviot_files::folder_of(file).display());
    let [cause, hint] = [&error.cause, &error.hint].map(|own| own.marked().replace(&folder, ""));
    error.code.error(cause, hint)
}

fn preview(visit: &mut Visit<'_>, file: &Path) -> Result<Markup> {
    let form = &visit.form.with(&[("once", "")]);
    let streams = visit.stream_names()?;
    let request = settings::request(form, file.into());
    let read = request.and_then(|request| visit.perform(ImportFiles { dry_run: true, ..request }));
    let read = read.map_err(|error| without_folder(error, file));
    // A report has its own warnings, which do not name the folder.
    visit.warnings();
    let reports = read.iter().flat_map(|read| &read.files);
    let doubts = reports.flat_map(|report| &report.warnings).map(|warning| &warning.message);
    let errors = read.as_ref().err().into_iter().chain(visit.failure());
    let messages =
        Vec::from_iter(errors.flat_map(|error| [&error.cause, &error.hint]).chain(doubts));
    let is_at_issue = |own: &&Control| {
        form.has(own.name) || messages.iter().any(|message| own.is_named_in(message))
    };
    let (at_issue, others): (Vec<_>, Vec<_>) = OWN.iter().chain(&READING).partition(is_at_issue);
    Ok(html! {
        h2 { (file.file_name().unwrap_or_default().display()) }
        @if let Err(error) = &read { (visit.page.error(error)) }
        form #settings .card autocomplete="off" {
            (hidden([("upload", form.get("upload"))]))
            div.controls {
                label { "Stream" input name="stream" value=(form.get("stream")) list="streams" placeholder="new or old"; }
                datalist #streams { @for name in &streams { option value=(name) {} } }
                (draw_all(at_issue, form))
            }
            details { summary { "More settings" } div.controls { (draw_all(others, form)) } }
            button.quiet { "Read it this way" }
        }
        @for report in read.iter().flat_map(|read| &read.files) { (reading(visit, report)) (confirmation(form, report, &streams)) }
        (button(PAGE.path, "Discard the file", [("discard", form.get("upload"))]))
    })
}

fn reading(visit: &Visit<'_>, report: &FileReport) -> Markup {
    let detected =
        report.detected.to_string().replace("--fresh", "“Forget how the last file was read”");
    let mut facts = Vec::from_iter(
        detected
            .lines()
            .filter_map(|line| line.split_once(": "))
            .map(|(label, fact)| (label, fact.to_owned())),
    );
    let counts = [
        ("new rows", report.rows),
        ("rows that the stream has", report.repeated_rows),
        ("rows that conflict", report.conflicting_rows),
        ("bad rows, skipped", report.skipped_rows),
        ("devices", report.devices as u64),
    ];
    facts.extend(
        counts
            .into_iter()
            .filter(|(_, number)| *number > 0)
            .map(|(label, number)| (label, count(number))),
    );
    html! {
        h2 { "How it will be read" }
        @for warning in &report.warnings { p.warning { (visit.page.worded(&warning.message)) } }
        section.card { (layout::facts(facts)) }
        (layout::table("Fields", html! { th { "Field" } th { "Type" } }, html! {
            @for field in &report.schema.fields { tr { td { (field.name) } td { (describe_type(field)) } } }
        }))
    }
}

/// It posts the settings that were shown, and not those that have been typed since.
fn confirmation(form: &Form, report: &FileReport, streams: &[String]) -> Markup {
    let Some(stream) = form.filled("stream") else {
        return html! { p.notice { "Name a stream above, and read the file once more, to see how it fits there." } };
    };
    let place = if streams.iter().any(|own| own == stream) { "" } else { "the new stream " };
    html! { form #confirm method="post" action=(PAGE.path) {
        (once()) (hidden(form.fields().filter(|(_, value)| !value.is_empty())))
        p { button { "Import " (plural(report.rows, "row")) " into " (place) (stream) } }
    } }
}

fn act(visit: &mut Visit<'_>) -> Result<Done> {
    let form = visit.form;
    let uploads = &visit.site.uploads;
    if let Some(id) = form.filled("discard") {
        uploads.remove(id);
        return Ok(Done::at(PAGE.path, &[]));
    }
    let stream = form
        .filled("stream")
        .ok_or_else(|| Code::Usage.error("the rows have no stream", format!("fill in {STREAM}")))?;
    let upload = uploads.find(form.get("upload"))?;
    let imported = visit
        .perform(settings::request(form, upload.path.clone())?)
        .map_err(|error| without_folder(error, &upload.path))?;
    uploads.remove(form.get("upload"));
    Ok(Done::at(PAGE.path, &[])
        .saying(format!("Imported {} into {stream}.", plural(imported.rows, "row"))))
}
