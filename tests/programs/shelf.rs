//! Its time goes to a method in a module, on a second thread.
mod store {
    pub struct Shelf(pub u64);

    impl Shelf {
        #[inline(never)]
        pub fn sort(&mut self) {
            for _ in 0..200_000_000 {
                let next = self.0.wrapping_mul(self.0).wrapping_add(1);
                unsafe { std::ptr::write_volatile(&mut self.0, next) };
            }
        }
    }
}

#[inline(never)]
fn work() -> u64 {
    let mut shelf = store::Shelf(3);
    shelf.sort();
    shelf.0
}

fn main() {
    println!("{}", std::thread::spawn(|| work() + 1).join().unwrap());
}
