//! Threads and locks that outlast a panic elsewhere.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

use priviot_error::{Code, Result};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = thread::Builder::new().spawn(work);
    spawned.map(drop).map_err(|error| {
        Code::Unavailable
            .error(format!("the server cannot start a thread: {error}"), "try again later")
    })
}
