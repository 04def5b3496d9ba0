//! Writes a C header with a struct and a packer for one version of a stream's schema.

mod names;

use priviot_error::{Code, Result};
use priviot_frame::{FieldType, Layout, Schema, Slot, TimeUnit, Width};

use names::{Names, comment, words};

/// The header is C99 and C++11, and holds no secret.
pub fn header(stream: &str, version: u8, schema: &Schema) -> Result<String> {
    let layout = Layout::new(schema).map_err(|error| {
        Code::BadInput.error(format!("the schema is invalid: {error}"), "correct its fields")
    })?;
    let mut parts = Parts { prefix: Names::default().claim(stream, "stream"), ..Parts::default() };
    for taken in ["schema_version", "row_bytes", "payload_bytes", "row_h"] {
        parts.macro_names.unique(taken.into());
    }
    // Fields get their own names before any presence flag can take one.
    let slots = layout.slots().iter();
    let members: Vec<String> =
        slots.clone().map(|slot| parts.member_names.claim(&slot.field().name, "field")).collect();
    for (slot, member) in slots.zip(&members) {
        parts.add(slot, member);
    }

    let Parts { prefix, levels, members, setters, packing, .. } = parts;
    let has_f64 = schema.fields.iter().any(|field| field.kind == FieldType::F64);
    let put_double = if has_f64 { include_str!("put_double.h.in") } else { "" };
    // People's text goes in last, and cannot hold the `@` of a placeholder.
    Ok(include_str!("header.h.in")
        .replace("@put_double@", put_double)
        .replace("@prefix@", &prefix)
        .replace("@PREFIX@", &prefix.to_ascii_uppercase())
        .replace("@version@", &version.to_string())
        .replace("@row_bytes@", &layout.row_bytes().to_string())
        .replace("@stream@", &comment(stream))
        .replace("@levels@", &levels)
        .replace("@members@", &members)
        .replace("@setters@", &setters)
        .replace("@packing@", &packing))
}

#[derive(Default)]
struct Parts {
    prefix: String,
    member_names: Names,
    macro_names: Names,
    levels: String,
    members: String,
    setters: String,
    packing: String,
}

impl Parts {
    fn add(&mut self, slot: &Slot, member: &str) {
        let field = slot.field();
        let mut notes = Vec::from_iter((field.name != member).then(|| comment(&field.name)));
        notes.extend(field.unit.as_deref().map(comment));
        notes.extend(meaning(&field.kind));
        let note = match notes.is_empty() {
            true => String::new(),
            false => format!(" /* {} */", notes.join("; ")),
        };
        self.members += &format!("    {}{member};{note}\n", c_type(&field.kind));

        let mut statements = self.statements(slot, member);
        let mut mark_present = String::new();
        if let Some(bit) = slot.presence_bit() {
            let flag = self.member_names.unique(format!("has_{member}"));
            self.members += &format!("    bool {flag};\n");
            mark_present = format!("    row->{flag} = true;\n");
            statements.push(format!("out[{}] |= {};", bit / 8, 1 << (bit % 8)));
            statements.iter_mut().for_each(|statement| statement.insert_str(0, "    "));
            statements.insert(0, format!("if (row->{flag}) {{"));
            statements.push("}".into());
        }
        self.packing.extend(statements.iter().map(|statement| format!("        {statement}\n")));

        match &field.kind {
            FieldType::Category { levels } => self.add_levels(member, levels),
            kind @ &FieldType::Integer { width, scale, offset } if is_scaled(kind) => {
                let prefix = &self.prefix;
                let c_type = integer_type(width);
                let bits = 8 * width.bytes() as i32;
                let (below, above) = match width.holds(-1) {
                    true => (-(2_f64.powi(bits - 1)) - 1.0, 2_f64.powi(bits - 1)),
                    false => (-1.0, 2_f64.powi(bits)),
                };
                self.setters += &format!(
                    "/* Rounds a value into the field. False if it is out of range. */
static inline bool {prefix}_set_{member}({prefix}_row *row, double value) {{
    double stored = (value - ({offset:?})) / ({scale:?});
    stored += stored < 0 ? -0.5 : 0.5;
    if (!(stored > {below:?} && stored < {above:?})) return false;
    row->{member} = ({c_type})stored;
{mark_present}    return true;
}}\n\n"
                );
            }
            _ => {}
        }
    }

    fn add_levels(&mut self, member: &str, levels: &[String]) {
        for (index, level) in levels.iter().enumerate() {
            let word = Some(words(level)).filter(|word| !word.is_empty());
            let word = word.unwrap_or_else(|| format!("level_{index}"));
            let name = self.macro_names.unique(format!("{member}_{word}"));
            let name = format!("{}_{name}", self.prefix).to_ascii_uppercase();
            self.levels += &format!("#define {name} {index}u /* {} */\n", comment(level));
        }
    }

    /// C that writes the field into the zeroed row at `out`.
    fn statements(&self, slot: &Slot, member: &str) -> Vec<String> {
        let prefix = &self.prefix;
        let at = slot.offset();
        let kind = &slot.field().kind;
        let value = format!("row->{member}");
        let bytes = kind.width().bytes();
        let put = |at: usize, value: &str, bytes: usize| {
            format!("{prefix}_put(out + {at}, (uint32_t){value}, {bytes});")
        };
        match kind {
            FieldType::F32 => vec![format!(
                "{{ uint32_t bits; memcpy(&bits, &{value}, 4); {} }}",
                put(at, "bits", 4)
            )],
            FieldType::F64 => vec![format!("{prefix}_put_double(out + {at}, {value});")],
            FieldType::Text { bytes_max } => vec![
                format!("if (!{value} || strlen({value}) > {bytes_max}u) return 0;"),
                put(at, &format!("strlen({value})"), bytes),
                format!("memcpy(out + {}, {value}, strlen({value}));", at + bytes),
            ],
            FieldType::Category { levels } if levels.is_empty() => vec!["return 0;".into()],
            FieldType::Category { levels } if levels.len() < 1 << (8 * bytes) => {
                vec![format!("if ({value} >= {}u) return 0;", levels.len()), put(at, &value, bytes)]
            }
            _ if bytes == 8 => {
                vec![put(at, &value, 4), put(at + 4, &format!("((uint64_t){value} >> 32)"), 4)]
            }
            _ => vec![put(at, &value, bytes)],
        }
    }
}

fn is_scaled(kind: &FieldType) -> bool {
    *kind != FieldType::whole(kind.width())
}

fn integer_type(width: Width) -> String {
    format!("{}int{}_t", if width.holds(-1) { "" } else { "u" }, 8 * width.bytes())
}

/// Ready for a name to follow.
fn c_type(kind: &FieldType) -> String {
    match kind {
        FieldType::F32 => "float ".into(),
        FieldType::F64 => "double ".into(),
        FieldType::Bool => "bool ".into(),
        FieldType::Text { .. } => "const char *".into(),
        _ => integer_type(kind.width()) + " ",
    }
}

fn meaning(kind: &FieldType) -> Option<String> {
    match kind {
        FieldType::Integer { scale, offset, .. } if is_scaled(kind) => {
            Some(format!("in steps of {scale:?} from {offset:?}"))
        }
        FieldType::Time(TimeUnit::Seconds) => Some("Unix seconds".into()),
        FieldType::Time(TimeUnit::Microseconds) => Some("Unix microseconds".into()),
        FieldType::Time(TimeUnit::Nanoseconds) => Some("Unix nanoseconds".into()),
        FieldType::Text { bytes_max } => Some(format!("UTF-8, up to {bytes_max} bytes")),
        _ => None,
    }
}
