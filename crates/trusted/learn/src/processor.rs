//! Which vector instructions a kernel runs with. They are chosen at run time, and change no result.

use pulp::{Simd, WithSimd};

/// Runs the body with AVX2, if the processor has that. NEON needs no choosing.
macro_rules! vectorized {
    ($body:expr) => {
        crate::processor::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// Likewise, but with AVX-512 too. Valgrind cannot run that, so the body must be plain arithmetic on
/// whole strips and on masks that it is given. scripts/checks/enclave reads what that compiles to.
macro_rules! widest {
    ($body:expr) => {
        crate::processor::dispatch_widest(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use widest;

/// The bound makes the closure `FnOnce` from the start. Otherwise it is called through a shim that
/// is not inlined, and so is compiled without the wider instructions.
#[inline(always)]
pub fn dispatch<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return avx2.vectorize(work);
    }
    work()
}

#[inline(always)]
pub fn dispatch_widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = avx512() {
        return avx512.vectorize(work);
    }
    dispatch(work)
}

/// For a kernel that is written on vectors of any width.
pub fn with_widest<W: WithSimd>(kernel: W) -> W::Output {
    #[cfg(target_arch = "x86_64")]
    match (avx512(), pulp::x86::V3::try_new()) {
        (Some(avx512), _) => return Simd::vectorize(avx512, kernel),
        (_, Some(avx2)) => return Simd::vectorize(avx2, kernel),
        _ => {}
    }
    #[cfg(target_arch = "aarch64")]
    if let Some(neon) = pulp::aarch64::Neon::try_new() {
        return Simd::vectorize(neon, kernel);
    }
    Simd::vectorize(pulp::Scalar::new(), kernel)
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn avx512() -> Option<pulp::x86::V4> {
    static CHOSEN: std::sync::LazyLock<Option<pulp::x86::V4>> = std::sync::LazyLock::new(|| {
        pulp::x86::V4::try_new().filter(|_| std::env::var_os("PRIVIOT_NO_AVX512").is_none())
    });
    *CHOSEN
}
