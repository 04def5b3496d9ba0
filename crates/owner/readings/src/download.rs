//! Frames on their way from the store, and how far they are.

use priviot_api::{Cloud, Feed};
use priviot_engine::Frames;
use priviot_error::Result;
use priviot_frame::Segment;

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub stage: &'static str,
    pub done: u64,
    /// Zero if it is not known.
    pub total: u64,
}

/// Ciphertext on its way from the store into this process.
pub struct Download<'a> {
    pub cloud: &'a dyn Cloud,
    pub feed: &'a Feed,
    pub total: u64,
    pub progress: &'a dyn Fn(Progress),
}

impl Frames for Download<'_> {
    fn idle(&mut self) {
        (self.progress)(Progress { stage: "fitting", done: self.total, total: self.total });
    }

    fn pass(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut done = 0;
        self.cloud.read(self.feed, &mut |chunk| {
            done += Segment::count_frames(chunk);
            (self.progress)(Progress { stage: "opening frames", done, total: self.total });
            visit(chunk)
        })
    }
}
