mod admission;
mod routes;
mod site;
mod tap;

use priviot_error::{Code, Result};

#[track_caller]
fn assert_refused<T>(result: Result<T>, code: Code, text: &str) {
    let error = result.err().expect("it must be refused");
    assert!(error.code == code && error.cause.contains(text), "{error:?}");
}
