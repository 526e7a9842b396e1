use std::sync::mpsc::channel;
use std::time::Duration;

#[inline(never)]
fn nap() -> bool {
    let (_sender, receiver) = channel::<u8>();
    receiver.recv_timeout(Duration::from_millis(50)).is_err()
}

fn main() {
    assert!(nap());
}
