//! Frames from a text file, such as the log of a serial port.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use priviot_error::{Code, Error, Result};
use priviot_frame::{BatchBuilder, FRAME_BYTES_MAX, Frame};

use crate::{Cloud, Ingested};

const BATCH_BYTES: usize = 4 << 20;
const LINE_BYTES_MAX: u64 = 4 * FRAME_BYTES_MAX as u64;

/// One frame in hexadecimal on each line. Blank lines and those that start with `#` are skipped.
/// The store drops a frame that it has already, so a file can be sent again after an error.
pub fn ingest_hex_lines(cloud: &dyn Cloud, path: &Path) -> Result<Ingested> {
    let unreadable = |error| Error::file("read", path, &error);
    let input: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut input = BufReader::new(priviot_text::decode_stream(input, None));
    let mut line = Vec::new();
    let mut batch = BatchBuilder::default();
    let mut total = Ingested::default();
    for number in 1_u64.. {
        line.clear();
        let ended =
            input.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut line).map_err(unreadable)?
                == 0;
        line.retain(|byte| !byte.is_ascii_whitespace());
        let digits = &line[..];
        if !digits.is_empty() && digits[0] != b'#' {
            let refuse = |reason: &dyn std::fmt::Display| {
                let cause = format!("{}, line {number}, is not a frame: {reason}", path.display());
                Code::BadInput.error(cause, "mend or remove that line and send the whole file again; nothing is stored twice")
            };
            let frame = hex::decode(digits).map_err(|error| refuse(&error))?;
            Frame::parse(&frame)
                .and_then(|_| batch.push(None, &frame))
                .map_err(|error| refuse(&error))?;
        }
        if ended || batch.bytes() >= BATCH_BYTES {
            total.stored += cloud.ingest(batch.batch())?.stored;
            batch.clear();
        }
        if ended {
            break;
        }
    }
    Ok(total)
}
