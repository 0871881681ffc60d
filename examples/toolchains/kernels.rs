//! Kernels in Rust. The first three are right, and each of the others has one mistake.

use std::slice::{from_raw_parts, from_raw_parts_mut};

#[no_mangle]
pub unsafe extern "C" fn add(a: *const f32, b: *const f32, out: *mut f32, n: usize) {
    for i in 0..n {
        *out.add(i) = *a.add(i) + *b.add(i);
    }
}

#[no_mangle]
pub unsafe extern "C" fn dot(x: *const f32, y: *const f32, n: usize) -> f32 {
    from_raw_parts(x, n).iter().zip(from_raw_parts(y, n)).map(|(x, y)| x * y).sum()
}

/// c = alpha * a * b, on matrices whose rows are lda, ldb and ldc elements apart.
#[no_mangle]
pub unsafe extern "C" fn gemm(
    m: usize, n: usize, k: usize, alpha: f32,
    a: *const f32, lda: usize, b: *const f32, ldb: usize, c: *mut f32, ldc: usize,
) {
    for i in 0..m {
        for j in 0..n {
            let sum: f32 = (0..k).map(|p| *a.add(i * lda + p) * *b.add(p * ldb + j)).sum();
            *c.add(i * ldc + j) = alpha * sum;
        }
    }
}

/// `chunks_exact` leaves the tail out.
#[no_mangle]
pub unsafe extern "C" fn add_without_tail(a: *const f32, b: *const f32, out: *mut f32, n: usize) {
    for (i, chunk) in from_raw_parts_mut(out, n).chunks_exact_mut(4).enumerate() {
        add(a.add(4 * i), b.add(4 * i), chunk.as_mut_ptr(), 4);
    }
}

/// Loads a whole vector for each element.
#[no_mangle]
pub unsafe extern "C" fn add_overread(a: *const f32, b: *const f32, out: *mut f32, n: usize) {
    for i in 0..n {
        *out.add(i) = a.add(i).cast::<[f32; 4]>().read_volatile()[0] + *b.add(i);
    }
}

/// Ends the output with a zero.
#[no_mangle]
pub unsafe extern "C" fn add_overwrite(a: *const f32, b: *const f32, out: *mut f32, n: usize) {
    add(a, b, out, n);
    *out.add(n) = 0.0;
}

/// Takes two elements at a time, so it panics if n is odd.
#[no_mangle]
pub unsafe extern "C" fn add_in_pairs(a: *const f32, b: *const f32, out: *mut f32, n: usize) {
    let (a, b, out) = (from_raw_parts(a, n), from_raw_parts(b, n), from_raw_parts_mut(out, n));
    for i in (0..n).step_by(2) {
        out[i] = a[i] + b[i];
        out[i + 1] = a[i + 1] + b[i + 1];
    }
}

/// Its inline assembly changes a register that it does not declare.
#[cfg(target_arch = "x86_64")]
#[no_mangle]
pub unsafe extern "C" fn add_spoiling_r15(a: *const f32, b: *const f32, out: *mut f32, n: usize) {
    add(a, b, out, n);
    std::arch::asm!("xor r15d, r15d");
}
