//! Tells valgrind which bytes are secret, so that it reports each branch or address that depends
//! on them. Outside valgrind the marks do nothing, so the checked build is the shipped one.
#![no_std]

const MAKE_MEMORY_UNDEFINED: usize = 0x4d43_0001;
const MAKE_MEMORY_DEFINED: usize = 0x4d43_0002;

/// From here on, whatever is computed from `value` is secret.
pub fn classify<T: ?Sized>(value: &mut T) {
    request(MAKE_MEMORY_UNDEFINED, value);
}

/// `value` may steer branches from here on. Every call is a leak that the threat model lists.
pub fn declassify<T: ?Sized>(value: &mut T) {
    request(MAKE_MEMORY_DEFINED, value);
}

/// [`declassify`] for a value that is passed on at once.
pub fn declassified<T: Copy>(mut value: T) -> T {
    declassify(&mut value);
    value
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "valgrind's client requests are a fixed instruction sequence")]
#[inline]
fn request<T: ?Sized>(code: usize, value: &mut T) {
    let length = size_of_val(value);
    let address = core::ptr::from_mut(value).cast::<u8>().expose_provenance();
    let arguments = [code, address, length, 0, 0, 0];
    // SAFETY: the rotations add up to 128 bits and rbx is exchanged with itself, so a processor
    // changes only the flags. Valgrind also reads `arguments` and writes its answer to rdx.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn request<T: ?Sized>(_code: usize, _value: &mut T) {}
