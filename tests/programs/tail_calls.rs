//! A panic passes through a tail call.
use std::{env, panic};

#[no_mangle]
#[inline(never)]
pub fn checked(value: i64) -> i64 {
    assert!(value >= 0);
    value * 3
}

#[no_mangle]
#[inline(never)]
pub fn forward(value: i64) -> i64 {
    checked(value - 2)
}

fn main() {
    let one = env::args().count() as i64;
    for value in [one, 5 * one] {
        println!("{}", panic::catch_unwind(|| forward(value)).unwrap_or(-1));
    }
}
