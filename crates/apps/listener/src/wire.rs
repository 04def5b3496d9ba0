//! Values, errors and warnings in PostgreSQL's encodings.

use std::sync::Arc;

use bytes::{Buf, BufMut, BytesMut};
use pgwire::{
    api::{
        Type as Oid,
        portal::Format,
        results::{FieldFormat, FieldInfo, QueryResponse},
    },
    error::{ErrorInfo, PgWireError, PgWireResult},
    messages::data::DataRow,
};
use priviot_error::Code;
use priviot_sql::{
    Fault, Heading, Interval, Origin, Parameter, Problem, Table, Type, Value, Zone, text_of,
};

const DAY: i64 = 86_400_000_000;
/// The binary formats count from the year 2000.
const EPOCH: i64 = 10_957 * DAY;

/// A value of each of our types is sent as the first that is listed with it.
const TYPES: [(Oid, Type); 18] = [
    (Oid::BOOL, Type::Bool),
    (Oid::INT8, Type::BigInt),
    (Oid::INT4, Type::Integer),
    (Oid::INT2, Type::Integer),
    (Oid::OID, Type::Integer),
    (Oid::NUMERIC, Type::Whole),
    (Oid::FLOAT8, Type::Float),
    (Oid::FLOAT4, Type::Float),
    (Oid::TEXT, Type::Text),
    (Oid::VARCHAR, Type::Text),
    (Oid::BPCHAR, Type::Text),
    (Oid::NAME, Type::Text),
    (Oid::DATE, Type::Date),
    (Oid::TIMESTAMP, Type::Local),
    (Oid::TIMESTAMPTZ, Type::Instant),
    (Oid::TIME, Type::TimeOfDay),
    (Oid::INTERVAL, Type::Interval),
    (Oid::UNKNOWN, Type::Unknown),
];

pub fn own_type(oid: Option<&Oid>) -> Type {
    TYPES.iter().find(|(known, _)| Some(known) == oid).map_or(Type::Unknown, |(_, own)| *own)
}

fn column_type(ty: Type) -> Oid {
    let sent = match ty {
        Type::Integer | Type::Whole => Type::BigInt,
        Type::Unknown | Type::List => Type::Text,
        other => other,
    };
    TYPES.into_iter().find(|(_, own)| *own == sent).map_or(Oid::TEXT, |(oid, _)| oid)
}

pub fn parameter_type(ty: Type) -> Oid {
    match ty {
        Type::List => Oid::TEXT_ARRAY,
        Type::Whole => Oid::NUMERIC,
        other => column_type(other),
    }
}

pub fn is_binary(format: &Format, index: usize) -> bool {
    match format {
        Format::Individual(codes) => codes.get(index) == Some(&1),
        unified => unified.is_binary(index),
    }
}

pub fn fields(columns: &[Heading], format: &Format) -> Vec<FieldInfo> {
    let field = |(index, Heading { name, ty }): (usize, &Heading)| {
        let format = if is_binary(format, index) { FieldFormat::Binary } else { FieldFormat::Text };
        FieldInfo::new(terminable(name), None, None, column_type(*ty), format)
    };
    columns.iter().enumerate().map(field).collect()
}

pub fn rows(table: Table, format: &Format) -> QueryResponse {
    let fields = Arc::new(fields(&table.columns, format));
    let described = fields.clone();
    let count = table.rows().len();
    let row = move |row: usize| {
        let mut data = BytesMut::new();
        for ((value, column), field) in table.row(row).iter().zip(&table.columns).zip(&*described) {
            match encoded(value, column.ty, field.format(), &table.zone) {
                Some(bytes) => {
                    data.put_i32(bytes.len() as i32);
                    data.put_slice(&bytes);
                }
                None => data.put_i32(-1),
            }
        }
        Ok(DataRow::new(data, described.len() as i16))
    };
    QueryResponse::new(fields, futures::stream::iter((0..count).map(row)))
}

fn encoded(value: &Value, ty: Type, format: FieldFormat, zone: &Zone) -> Option<Vec<u8>> {
    Some(match (value, ty, format) {
        (&Value::Integer(truth), Type::Bool, FieldFormat::Text) => {
            if truth == 0 { b"f" } else { b"t" }.into()
        }
        (&Value::Integer(truth), Type::Bool, _) => vec![truth as u8],
        (_, _, FieldFormat::Text) | (Value::Text(_) | Value::Null, ..) => {
            text_of(value, ty, zone)?.into()
        }
        (Value::Float(number), ..) => number.to_be_bytes().into(),
        (Value::Integer(time), Type::Date, _) => {
            ((time.checked_sub(EPOCH)? / DAY) as i32).to_be_bytes().into()
        }
        (Value::Integer(time), Type::Local | Type::Instant, _) => {
            time.checked_sub(EPOCH)?.to_be_bytes().into()
        }
        (Value::Integer(length), Type::Interval, _) => {
            [&(length % DAY).to_be_bytes()[..], &((length / DAY) as i32).to_be_bytes(), &[0; 4]]
                .concat()
        }
        (Value::Integer(integer), ..) => integer.to_be_bytes().into(),
    })
}

pub fn parameter(
    bytes: Option<&[u8]>,
    oid: Option<&Oid>,
    is_binary: bool,
) -> PgWireResult<Parameter> {
    let ty = own_type(oid);
    let Some(bytes) = bytes else { return Ok(Parameter::Given(ty, Value::Null)) };
    let read = match oid.filter(|_| is_binary) {
        Some(oid) if oid.name().starts_with('_') => array(bytes),
        Some(oid) => decoded(bytes, oid),
        None => str::from_utf8(bytes).ok().map(|text| Parameter::Written(ty, text.into())),
    };
    let name = oid.map_or("text", Oid::name);
    read.ok_or_else(|| {
        error(
            "22P03",
            &format!("a parameter of type {name} cannot be read; send it as text in UTF-8"),
        )
    })
}

fn decoded(mut bytes: &[u8], oid: &Oid) -> Option<Parameter> {
    let ty = own_type(Some(oid));
    let value = match *oid {
        Oid::BOOL => Value::Integer((bytes.try_get_u8().ok()? != 0).into()),
        Oid::INT2 | Oid::INT4 | Oid::OID | Oid::INT8 | Oid::TIME if bytes.len() <= 8 => {
            bytes.try_get_int(bytes.len()).ok()?.into()
        }
        Oid::FLOAT4 => Value::of_number(bytes.try_get_f32().ok()?.into()),
        Oid::FLOAT8 => Value::of_number(bytes.try_get_f64().ok()?),
        Oid::DATE => {
            i64::from(bytes.try_get_i32().ok()?).checked_mul(DAY)?.checked_add(EPOCH)?.into()
        }
        Oid::TIMESTAMP | Oid::TIMESTAMPTZ => bytes.try_get_i64().ok()?.checked_add(EPOCH)?.into(),
        Oid::NUMERIC => return numeric(bytes).map(|text| Parameter::Written(ty, text)),
        Oid::INTERVAL => {
            let microseconds = bytes.try_get_i64().ok()?;
            let [days, months] = [bytes.try_get_i32().ok()?, bytes.try_get_i32().ok()?];
            return Some(Parameter::Interval(Interval { months, days, microseconds }));
        }
        _ if ty == Type::Text || *oid == Oid::UNKNOWN => str::from_utf8(bytes).ok()?.into(),
        _ => return None,
    };
    Some(Parameter::Given(ty, value))
}

/// Its digits count in ten thousands.
fn numeric(mut bytes: &[u8]) -> Option<String> {
    let [count, weight, sign, _] = [(); 4].map(|()| bytes.try_get_i16().ok());
    let sign = [(0, ""), (0x4000, "-")].into_iter().find(|(code, _)| Some(*code) == sign)?.1;
    let digits: Option<String> =
        (0..count?).map(|_| Some(format!("{:04}", bytes.try_get_u16().ok()?))).collect();
    Some(match 4 * (i32::from(weight?) + 1 - i32::from(count?)) {
        zeros @ 0.. => format!("{sign}0{}{}", digits?, "0".repeat(zeros as usize)),
        exponent => format!("{sign}0{}e{exponent}", digits?),
    })
}

/// Of one dimension.
fn array(mut bytes: &[u8]) -> Option<Parameter> {
    let [dimensions, _, oid] = [(); 3].map(|()| bytes.try_get_u32().ok());
    let count = match dimensions? {
        0 => 0,
        1 => bytes.try_get_u64().ok()? >> 32,
        _ => return None,
    };
    let oid = Oid::from_oid(oid?)?;
    let item = |_| match usize::try_from(bytes.try_get_i32().ok()?) {
        Ok(length) => decoded(bytes.split_off(..length)?, &oid),
        Err(_) => Some(Parameter::Given(Type::Unknown, Value::Null)),
    };
    (0..count).map(item).collect::<Option<_>>().map(Parameter::List)
}

/// The protocol ends a string with a zero byte.
fn terminable(text: &str) -> String {
    text.replace('\0', "\u{FFFD}")
}

pub fn error(state: &str, message: &str) -> PgWireError {
    PgWireError::UserError(ErrorInfo::new("ERROR".into(), state.into(), message.into()).into())
}

pub fn fault(Fault { error, problem, place }: Fault, text: &str) -> PgWireError {
    let state = match (problem, error.code) {
        (Problem::Syntax, _) => "42601",
        (Problem::Unsupported, _) => "0A000",
        (Problem::Write, _) => "25006",
        (Problem::UnknownTable, _) => "42P01",
        (Problem::UnknownColumn, _) => "42703",
        (Problem::UnknownFunction, _) => "42883",
        (Problem::Type, _) => "42804",
        (Problem::Grouping, _) => "42803",
        (Problem::Value, _) | (_, Code::Usage | Code::NotFound | Code::Ambiguous) => "22023",
        (Problem::Limit, _) => "54000",
        (_, Code::Denied | Code::TrustRefused) => "42501",
        (_, Code::Tampered | Code::Withheld | Code::Rollback) => "XX001",
        (Problem::Other, _) => "58000",
    };
    let mut info = ErrorInfo::new("ERROR".into(), state.into(), terminable(&error.cause));
    info.hint = Some(terminable(&error.hint));
    info.position = place.map(|place| place.in_text(text).to_string());
    PgWireError::UserError(info.into())
}

/// Its warnings, and where it ran unless that was here.
pub fn notices(origin: &Origin) -> impl Iterator<Item = ErrorInfo> {
    let place = origin
        .facts()
        .filter(|_| !origin.is_local())
        .map(|(label, fact)| format!("{label}: {fact}"));
    let place = place.map(|fact| ErrorInfo::new("NOTICE".into(), "00000".into(), fact));
    let warnings =
        origin.warnings.iter().map(|own| terminable(&format!("{} [{}]", own.message, own.code)));
    place.chain(warnings.map(|message| ErrorInfo::new("WARNING".into(), "01000".into(), message)))
}
