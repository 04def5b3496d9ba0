//! A client that is cut off while it sends never hears why it was refused, so what a handler leaves
//! of a request's body is read and thrown away.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::{runtime::Handle, time::timeout};

/// Twice the largest request that the server takes.
const SKIPPED_BYTES_MAX: usize = 512 << 20;
/// No longer than a stranger can hold a connection by saying nothing.
const SKIP_TIME: Duration = crate::HEADER_TIME;

/// Empty once the body has ended or failed.
pub struct SkippedOnDrop(Option<Incoming>);

impl SkippedOnDrop {
    pub fn new(body: Incoming) -> Self {
        Self(Some(body))
    }
}

impl Body for SkippedOnDrop {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some(body) = &mut self.0 else { return Poll::Ready(None) };
        let frame = ready!(Pin::new(body).poll_frame(context));
        if !matches!(frame, Some(Ok(_))) {
            self.0 = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

impl Drop for SkippedOnDrop {
    fn drop(&mut self) {
        if let Some(body) = self.0.take().filter(|body| !body.is_end_stream())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async { timeout(SKIP_TIME, skip(body)).await });
        }
    }
}

async fn skip(mut body: Incoming) {
    let mut skipped = 0;
    while skipped <= SKIPPED_BYTES_MAX
        && let Some(Ok(frame)) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await
    {
        skipped += frame.data_ref().map_or(0, Bytes::len);
    }
}
