//! Identical work that is asked for at the same time is done once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};

type Running<K, T> = Mutex<HashMap<K, WeakShared<BoxFuture<'static, T>>>>;

pub(crate) struct Flights<K, T>(Arc<Running<K, T>>);

impl<K, T> Default for Flights<K, T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Clone + Send + Sync + 'static> Flights<K, T> {
    /// Joins the work that runs under `key`, or begins `work`.
    /// The work is dropped, and so cancelled, when the last of those who wait for it is.
    pub fn join(&self, key: K, work: impl Future<Output = T> + Send + 'static) -> Shared<BoxFuture<'static, T>> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shared) = running.get(&key).and_then(WeakShared::upgrade) {
            return shared;
        }
        let landing = Landing { running: self.0.clone(), key: key.clone() };
        let shared = work.inspect(move |_| drop(landing)).boxed().shared();
        running.extend(shared.downgrade().map(|weak| (key, weak)));
        shared
    }
}

/// Takes the work off the list when it ends or is dropped.
struct Landing<K: Eq + Hash, T> {
    running: Arc<Running<K, T>>,
    key: K,
}

impl<K: Eq + Hash, T> Drop for Landing<K, T> {
    fn drop(&mut self) {
        self.running.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_is_dropped_only_when_the_last_caller_leaves() {
        let flights = Flights::default();
        let (sender, receiver) = tokio::sync::oneshot::channel::<u8>();
        let first = flights.join("key", receiver.map(Result::ok));
        let second = flights.join("key", async { None });
        drop(first);
        assert!(!sender.is_closed());
        drop(second);
        assert!(sender.is_closed());
        assert_eq!(flights.join("key", async { Some(1) }).await, Some(1));
        assert!(flights.0.lock().unwrap().is_empty());
    }
}
