//! Room for a reading or its counts that needs no allocation.
//!
//! A short list lies inline. A longer one borrows a vector that was allocated when the counters
//! were opened, and gives it back when it is dropped.

use std::sync::{Arc, Mutex};

use smallvec::{Array, SmallVec};

/// How many long lists can be alive at once before one has to be allocated.
const SPARE_VECTORS: usize = 16;

type SpareVectors<T> = Arc<Mutex<Vec<Vec<T>>>>;

/// A list that lies inline if it fits the array `A`.
pub(super) struct Buffer<A: Array> {
    pub items: SmallVec<A>,
    /// Where its vector goes back to, if it has one.
    home: Option<SpareVectors<A::Item>>,
}

/// A supply of buffers for lists of one length.
pub(super) struct BufferPool<A: Array>(Option<SpareVectors<A::Item>>);

impl<A: Array<Item: Copy + Default>> BufferPool<A> {
    /// A supply for lists of `length` items.
    pub fn new(length: usize) -> Self {
        if length <= A::size() {
            return Self(None);
        }

        // Filling them now keeps their page faults out of the counts.
        let vectors = vec![vec![A::Item::default(); length]; SPARE_VECTORS];
        Self(Some(Arc::new(Mutex::new(vectors))))
    }

    /// Gives an empty `buffer` room for a list, if it needs any.
    #[inline]
    pub fn provide(&self, buffer: &mut Buffer<A>) {
        let Some(home) = &self.0 else {
            return;
        };

        if let Some(mut vector) = home.lock().ok().and_then(|mut spare| spare.pop()) {
            vector.clear();
            buffer.items = SmallVec::from_vec(vector);
        }
        buffer.home = Some(home.clone());
    }
}

impl<A: Array> Default for Buffer<A> {
    #[inline]
    fn default() -> Self {
        Self {
            items: SmallVec::new(),
            home: None,
        }
    }
}

impl<A: Array<Item: Clone>> Clone for Buffer<A> {
    fn clone(&self) -> Self {
        Self {
            items: self.items.clone(),
            home: None,
        }
    }
}

impl<A: Array> Drop for Buffer<A> {
    fn drop(&mut self) {
        if let Some(home) = &self.home
            && let Ok(mut spare) = home.lock()
            && spare.len() < SPARE_VECTORS
        {
            spare.push(std::mem::take(&mut self.items).into_vec());
        }
    }
}
