//! Finds a text file's encoding and decodes it.

use std::{
    io::{BufRead, BufReader},
    sync::atomic::{AtomicBool, Ordering},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use priviot_error::{Code, Result};

use crate::{
    input::{BUFFER_BYTES, Input},
    record::shown,
};

#[derive(Debug)]
pub struct Decoder {
    /// `None` reads each line as UTF-8 if it can be, and else as Windows-1252. So the one accent
    /// in a file may come on its last line, and lines from two systems may mix.
    known: Option<&'static Encoding>,
    met_windows_1252: AtomicBool,
}

impl Decoder {
    pub fn detect(head: &[u8], label: Option<&str>) -> Result<Self> {
        let named = label.map(|label| {
            let label = label.to_ascii_lowercase().replace("latin-1", "latin1");
            let found =
                Encoding::for_label_no_replacement(label.trim_end_matches("-sig").as_bytes());
            found.ok_or_else(|| {
                Code::Usage.error(
                    format!("there is no encoding named {}", shown(&label)),
                    "give a name such as utf-8, utf-16le, windows-1252, gbk or shift_jis",
                )
            })
        });
        let zeros = |first| head.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count();
        let mostly = |these: usize, those: usize| these * 4 > head.len() && those * 4 < these;
        let unmarked = match (zeros(0), zeros(1)) {
            (even, odd) if mostly(odd, even) => Some(UTF_16LE),
            (even, odd) if mostly(even, odd) => Some(UTF_16BE),
            _ => None,
        };
        let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding);
        let known = marked.or(named.transpose()?).or(unmarked);
        Ok(Self { known, met_windows_1252: AtomicBool::new(false) })
    }

    /// The content with no byte-order mark, in an encoding whose ASCII bytes are ASCII.
    pub fn reader<'a>(&self, input: &'a Input) -> impl BufRead + use<'a> {
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(self.known.filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input.content());
        BufReader::with_capacity(BUFFER_BYTES, decoded)
    }

    /// Appends a line from `reader` to `text`, and says what is wrong with it, if anything.
    pub fn decode(&self, line: &[u8], text: &mut String) -> Option<String> {
        let is_damaged = match (str::from_utf8(line), self.known) {
            (Ok(line), known) => {
                text.push_str(line);
                known.is_some_and(|known| known != UTF_8) && line.contains('\u{fffd}')
            }
            (Err(_), known) => {
                text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0);
                // Western words have few accents in a row; other scripts have little else.
                let is_western = !line.windows(4).any(|run| run.iter().all(|&byte| byte > 0xa0))
                    && !line.iter().any(|byte| matches!(byte, 0x81 | 0x8d | 0x8f | 0x90 | 0x9d));
                let fits = known.is_none() && is_western;
                self.met_windows_1252.fetch_or(fits, Ordering::Relaxed);
                !fits
            }
        };
        is_damaged.then(|| {
            let tried = self.known.map_or("UTF-8 or Windows-1252", Encoding::name);
            format!("the text is not {tried}; name its encoding with --encoding")
        })
    }

    pub fn name(&self) -> String {
        let guess =
            if self.met_windows_1252.load(Ordering::Relaxed) { WINDOWS_1252 } else { UTF_8 };
        self.known.unwrap_or(guess).name().to_ascii_lowercase()
    }
}
