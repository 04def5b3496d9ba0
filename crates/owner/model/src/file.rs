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
    pub fn bytes_for(&self, path: &Path) -> Vec<u8> {
        let is_onnx = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("onnx"));
        if is_onnx { self.to_onnx() } else { self.to_json() }
    }
}
