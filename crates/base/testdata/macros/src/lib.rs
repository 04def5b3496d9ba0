//! A Rust test cannot skip itself while it runs, so this decides when it is compiled.

use std::path::Path;

use proc_macro::TokenStream;

/// Marks a test as ignored if there is no folder at `PRIVIOT_TEST_DATA`. Under `CI=true` it does
/// not, and the test fails. Cargo compiles the test again when either variable changes.
#[proc_macro_attribute]
pub fn needs_data(_: TokenStream, test: TokenStream) -> TokenStream {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../..");
    let folder = repository.join(option_env!("PRIVIOT_TEST_DATA").unwrap_or("../shared/data"));
    if folder.is_dir() || option_env!("CI") == Some("true") {
        return test;
    }
    let ignore = r#"#[ignore = "needs the published data at PRIVIOT_TEST_DATA"]"#;
    TokenStream::from_iter([ignore.parse().expect("it is an attribute"), test])
}
