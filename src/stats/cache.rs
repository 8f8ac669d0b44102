//! Hints that bring memory into the processor's cache before it is needed, and have no other effect.

const LINE_BYTES: usize = 64;

/// Memory behind two pointers is asked for in two steps, since the second pointer must have arrived.
#[derive(Debug, Clone, Copy)]
pub enum Depth {
    Near,
    Far,
}

#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Asks for `bytes` from `start` on.
#[inline(always)]
pub fn prefetch_bytes<T>(start: *const T, bytes: usize) {
    for line in 0..bytes.div_ceil(LINE_BYTES) {
        prefetch(start.wrapping_byte_add(line * LINE_BYTES));
    }
    prefetch(start.wrapping_byte_add(bytes).wrapping_byte_sub(1));
}

#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    prefetch_bytes(value, size_of::<T>());
}
