//! Asking memory for data before it is needed.
//!
//! In a city, all that belongs to one customer has left the processor's caches by the time that its
//! next timer fires, and waiting for it would take most of the run. So the coordinator walks the data
//! of each timer that is soon due several times, and each walk reaches one reference further than
//! the one before. Nothing here can change a result.

const CACHE_LINE: usize = 64;
/// Of a larger value, only so much is fetched.
const MOST_BYTES: usize = 12 * CACHE_LINE;

/// Has a value brought into the cache, and does not wait for it.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<u8>();
    let end = first.wrapping_add(size_of_val(value).min(MOST_BYTES));
    let mut line = first.wrapping_sub(first.addr() % CACHE_LINE);
    while line < end {
        branches::prefetch_read_data::<u8, 0>(line);
        line = line.wrapping_add(CACHE_LINE);
    }
}

/// How many references of a chain the earlier walks have fetched.
#[derive(Debug, Clone, Copy)]
pub struct Depth(pub(crate) usize);

impl Depth {
    /// Gives a value that an earlier walk has fetched. Any other is fetched, and ends this walk.
    #[inline]
    pub fn follow<'a, T>(&mut self, value: &'a T) -> Option<&'a T> {
        if self.0 == 0 {
            prefetch(value);
        }
        self.0 = self.0.checked_sub(1)?;
        Some(value)
    }

    /// Fetches a value from which nothing leads on, if this is the first walk to reach it.
    #[inline]
    pub fn fetch<T: ?Sized>(self, value: &T) {
        if self.0 == 0 {
            prefetch(value);
        }
    }
}
