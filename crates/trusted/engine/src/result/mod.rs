//! A result as JSON. Obliviously, no figure in it steers how it is written.

mod digits;
mod packed;
mod steady;

pub use packed::Packed;
use priviot_learn::oblivious::Mode;
use priviot_secrecy::declassify;
use serde::Serialize;

/// One object with the fields of both. Only their `f64`s may be secret.
pub fn json(mode: Mode, circumstances: impl Serialize, outcome: impl Serialize) -> String {
    #[derive(Serialize)]
    struct Both<C, O> {
        #[serde(flatten)]
        circumstances: C,
        #[serde(flatten)]
        outcome: O,
    }
    let both = Both { circumstances, outcome };
    let written = match mode {
        Mode::Oblivious => steady::to_vec(&both).map(|mut text| {
            // From here on it is only copied, hashed and sealed.
            declassify(&mut text[..]);
            text
        }),
        Mode::Plain => {
            let mut serializer =
                serde_json::Serializer::with_formatter(Vec::new(), packed::BytesQuoted);
            both.serialize(&mut serializer).map(|()| serializer.into_inner())
        }
    };
    String::from_utf8(written.expect("a result has only string keys")).expect("JSON is UTF-8")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn both_modes_read_back_alike_and_one_has_a_length_that_no_figure_changes() {
        #[derive(Serialize)]
        enum Shape {
            Pair(f64, Option<f64>),
            Named { name: &'static str, all: Vec<(f64, u8)> },
        }
        let written = |mode, figure: f64| {
            let named = Shape::Named { name: "\"é\"", all: vec![(figure, 7)] };
            let outcome = std::collections::BTreeMap::from([(
                "a",
                [Shape::Pair(figure, Some(figure)), named],
            )]);
            json(mode, json!({"held": true}), outcome)
        };
        for figure in [0.0, -1.5, 1e300, 5e-324, f64::NAN, f64::NEG_INFINITY] {
            let [steady, plain] = [Mode::Oblivious, Mode::Plain].map(|mode| written(mode, figure));
            assert_eq!(steady.parse::<Value>().unwrap(), plain.parse::<Value>().unwrap());
            assert_eq!(steady.len(), written(Mode::Oblivious, 1.0).len());
        }
    }
}
