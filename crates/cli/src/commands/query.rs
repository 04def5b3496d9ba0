use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use priviot_error::{Code, Error, Result};
use priviot_listener::Listen;
use priviot_sdk::{
    queries::{self, Answer, Table, Type, Value, text_of},
    shares::ReadShare,
};
use priviot_table::Format;
use serde::Serialize;

use crate::{
    call::Call,
    context::Context,
    flags::{JobFlags, RowsOutput},
    output,
};

const PASSWORD: &str = "PRIVIOT_QUERY_PASSWORD";

const LANGUAGE: &str = "\
A stream is a table with the columns time, device, its fields and its labels.

Clauses     WITH, SELECT [DISTINCT [ON]], JOIN, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT, UNION,
            subqueries, CASE, casts, FILTER, OVER, EXPLAIN
Aggregates  count, sum, avg, min, max, stddev, variance, median, bool_and, bool_or, corr(y, x),
            regr_slope(y, x), percentile_cont(0.95) WITHIN GROUP (ORDER BY x)
Sensors     first(x), last(x), increase(counter), time_avg(x), integral(x), duration(condition),
            circular_avg(degrees)
Times       now(), interval '1 day', date_trunc('month', time), time_bucket('15 min', time),
            date_bin(width, time, origin), extract(hour FROM time), to_char(time, 'YYYY-MM')
Gaps        time_bucket_gapfill('1 hour', time), with locf(avg(x)) or interpolate(avg(x))
Numbers     abs, round, floor, ceil, sqrt, power, exp, ln, log, sin, cos, atan2, greatest, least,
            coalesce, nullif, width_bucket(x, low, high, count)";

#[derive(clap::Args)]
#[command(after_help = LANGUAGE)]
pub struct Query {
    /// One SELECT in PostgreSQL's dialect, or - to read it from standard input
    #[arg(required_unless_present = "listen", conflicts_with = "listen")]
    sql: Option<String>,
    /// The zone of periods and of times with no offset, such as Europe/Berlin or +02:00 [default: the home's, else UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// [default: by the output's extension, else csv for a file and a table otherwise]
    #[arg(long, conflicts_with = "listen")]
    format: Option<Layout>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "listen")]
    output: Option<PathBuf>,
    /// Leave text that a spreadsheet would run as a formula as it is
    #[arg(long, conflicts_with = "listen")]
    no_escape: bool,
    /// Query this file from `priviot share`, as the table of its name without `.share`; it needs no home
    #[arg(long, value_name = "FILE", requires = "key")]
    share: Option<PathBuf>,
    /// The key that opens the share
    #[arg(long, value_name = "FILE", requires = "share")]
    key: Option<PathBuf>,
    /// Serve PostgreSQL's protocol at this address or port, and print its URL. The password is PRIVIOT_QUERY_PASSWORD, else random
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "5433", value_parser = address, conflicts_with = "receipt", help_heading = "Server")]
    listen: Option<SocketAddr>,
    /// A certificate chain in PEM [default beyond loopback: a self-signed one, kept in the home]
    #[arg(long, value_name = "FILE", requires_all = ["listen", "tls_key"], help_heading = "Server")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "Server")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    Table,
    Csv,
    Jsonl,
    Parquet,
}

#[derive(Serialize)]
struct Written<'a> {
    rows: usize,
    file: String,
    #[serde(flatten)]
    origin: &'a queries::Origin,
}

/// A bare port is one on loopback.
fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "write it like 5433 or 127.0.0.1:5433".into())
}

impl Query {
    pub fn run(mut self, context: &Context) -> Result<()> {
        let mut call = context.call()?;
        if let Some((file, key)) = self.share.take().zip(self.key.take()) {
            let stream = file.file_stem().unwrap_or_default().to_string_lossy().into();
            super::share::read(&mut call, ReadShare { file, key, stream })?;
        }
        if let Some(address) = self.listen {
            return self.serve(address, call, context);
        }
        let sql = match self.sql.take().filter(|sql| sql != "-") {
            Some(sql) => sql,
            None => priviot_sdk::values::read_text("/dev/stdin".as_ref())?,
        };
        let timezone = self.timezone.take();
        let job = self.job.settings();
        let receipt = self.job.receipt.take();
        let answer =
            call.perform(queries::Query { sql, parameters: Vec::new(), timezone, job, receipt })?;
        self.show(&answer, context)
    }

    fn show(self, answer: &Answer, context: &Context) -> Result<()> {
        let format = match self.format {
            Some(Layout::Csv) => Some(Format::Csv),
            Some(Layout::Jsonl) => Some(Format::Jsonl),
            Some(Layout::Parquet) => Some(Format::Parquet),
            Some(Layout::Table) | None => None,
        };
        let rows = RowsOutput { format, output: self.output, no_escape: self.no_escape };
        let facts = output::facts(answer.origin.facts());
        if rows.is_in_document(context) || format.is_none() && rows.file().is_none() {
            return context.print(answer, |answer| format!("{}\n\n{facts}", table(&answer.table)));
        }
        let write = |out: &mut dyn io::Write| match self.format {
            Some(Layout::Table) => writeln!(out, "{}", table(&answer.table)),
            _ => answer.table.write(out, rows.style()),
        };
        output::write_to(rows.file(), |out| write(out).map_err(Error::output))?;
        let Some(path) = rows.file() else {
            facts.lines().filter(|_| !answer.origin.is_local()).for_each(output::note);
            return Ok(());
        };
        let written = Written {
            rows: answer.table.rows().len(),
            file: path.display().to_string(),
            origin: &answer.origin,
        };
        context.print(&written, |Written { rows, file, .. }| {
            format!("Wrote {rows} rows to {file}.\n\n{facts}")
        })
    }

    fn serve(self, address: SocketAddr, mut call: Call<'_>, context: &Context) -> Result<()> {
        call.session()?;
        let password =
            std::env::var_os(PASSWORD).map(|own| own.into_string().map(Into::into)).transpose();
        let password = password
            .map_err(|_| Code::Usage.error(format!("{PASSWORD} is not UTF-8"), "set it again"))?;
        let tls = self.tls_cert.zip(self.tls_key).map(Into::into);
        let listen =
            Listen { address, password, tls, timezone: self.timezone, job: self.job.settings() };
        let listener = listen.start(call.owner)?;
        listener.wait_for_signal(|| {
            let certificate = listener.certificate.as_ref().map(|path| path.display().to_string());
            // One line either way, since whoever started the server reads it while that runs on.
            let served = serde_json::json!({"url": listener.url, "certificate": certificate});
            priviot_program::print(false, &served, |served| {
                if context.json { served.to_string() } else { listener.url.clone() }
            })?;
            certificate
                .inspect(|path| output::note(&format!("Clients can verify the server by {path}.")));
            output::note("Whoever has that URL can read your readings. Ctrl-C stops the server.");
            Ok(())
        })
    }
}

fn table(table: &Table) -> String {
    let cell = |value: &Value, ty: Type| match value {
        // The last digits of a sum are rounding.
        Value::Float(number) => text_of(
            &Value::Float(format!("{number:.11e}").parse().unwrap_or(*number)),
            ty,
            &table.zone,
        ),
        other => text_of(other, ty, &table.zone),
    };
    let header = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
    let rows = table.rows().map(|row| {
        Vec::from_iter(
            row.iter()
                .zip(&table.columns)
                .map(|(value, column)| cell(value, column.ty).unwrap_or_default()),
        )
    });
    output::aligned([header].into_iter().chain(rows), |column| table.columns[column].ty.is_number())
}
