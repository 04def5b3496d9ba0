//! What libFuzzer calls. PRIVIOT_FUZZ_TARGET names the target, and the current folder is its own.
#![no_main]
#![expect(unsafe_code, reason = "libFuzzer is C++")]

use std::{env, slice};

use priviot_fuzz::{Target, mutate_text};

thread_local! {
    static TARGET: Target = Target::start(&env::var("PRIVIOT_FUZZ_TARGET").unwrap_or_default());
}

unsafe extern "C" {
    fn LLVMFuzzerMutate(data: *mut u8, size: usize, capacity: usize) -> usize;
}

#[unsafe(no_mangle)]
extern "C" fn LLVMFuzzerInitialize() -> i32 {
    TARGET.with(Target::prepare);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    // SAFETY: libFuzzer lends `size` bytes, at an address that is never null.
    TARGET.with(|target| target.run(unsafe { slice::from_raw_parts(data, size) }));
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn LLVMFuzzerCustomMutator(
    data: *mut u8,
    size: usize,
    capacity: usize,
    seed: u32,
) -> usize {
    // SAFETY: libFuzzer lends room for `capacity` bytes, of which the first `size` are the input.
    unsafe {
        match mutate_text(slice::from_raw_parts(data, size), seed) {
            Some(mutated) if mutated.len() <= capacity => {
                data.copy_from_nonoverlapping(mutated.as_ptr(), mutated.len());
                mutated.len()
            }
            _ => LLVMFuzzerMutate(data, size, capacity),
        }
    }
}
