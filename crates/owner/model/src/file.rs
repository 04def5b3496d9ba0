//! Reads and writes a model's file.

use std::path::Path;

use priviot_error::Result;

use crate::Model;

const BYTES_MAX: u64 = 256 << 20;

impl Model {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_json(&priviot_files::read(path, BYTES_MAX)?)
    }

    /// What a file of this name holds: ONNX if it ends in `.onnx`, else JSON.
    pub fn bytes_for(&self, path: &Path) -> Result<Vec<u8>> {
        if is_onnx(path) { self.to_onnx() } else { Ok(self.to_json()) }
    }
}

pub fn is_onnx(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("onnx"))
}
