//! Work that is asked for at the same time is done once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};

/// How long work waits for more items, when other work of its key is running. A dashboard's panels come within this.
const GATHERING: Duration = Duration::from_millis(15);

/// Work under one key differs only in its items, such as the metrics of a statement. It gives a `T` for them all.
pub(crate) struct Flights<K, I, T>(Arc<Mutex<Running<K, I, T>>>);

struct Running<K, I, T> {
    flights: HashMap<K, Vec<Flight<I, T>>>,
    count: u64,
}

/// One piece of work, and those who wait for it.
struct Flight<I, T> {
    number: u64,
    items: Vec<I>,
    has_begun: bool,
    result: WeakShared<BoxFuture<'static, T>>,
}

impl<K, I, T> Default for Flights<K, I, T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Running { flights: HashMap::new(), count: 0 })))
    }
}

impl<K, I, T> Flights<K, I, T>
where
    K: Clone + Eq + Hash + Send + 'static,
    I: Clone + PartialEq + Send + 'static,
    T: Clone + Send + Sync + 'static,
{
    /// Joins work that has all of `items` or can still take them on, or else begins `work`, which is given them and
    /// perhaps others. Work is dropped, and so cancelled, when the last of those who wait for it is.
    pub fn join<F: Future<Output = T> + Send>(
        &self,
        key: K,
        items: Vec<I>,
        work: impl FnOnce(Vec<I>) -> F + Send + 'static,
    ) -> Shared<BoxFuture<'static, T>> {
        let mut running = locked(&self.0);
        running.count += 1;
        let number = running.count;
        let flights = running.flights.entry(key.clone()).or_default();
        for flight in flights.iter_mut() {
            let lacking: Vec<I> = items.iter().filter(|item| !flight.items.contains(item)).cloned().collect();
            if (lacking.is_empty() || !flight.has_begun)
                && let Some(result) = flight.result.upgrade()
            {
                flight.items.extend(lacking);
                return result;
            }
        }
        let is_alone = flights.is_empty();
        let listing = Listing { running: self.0.clone(), key, number };
        let result = async move {
            if !is_alone {
                tokio::time::sleep(GATHERING).await;
            }
            let items = listing.begin();
            work(items).await
        };
        let result = result.boxed().shared();
        flights.extend(result.downgrade().map(|result| Flight { number, items, has_begun: false, result }));
        result
    }
}

/// Takes a flight off the list when it ends or is dropped.
struct Listing<K: Eq + Hash, I, T> {
    running: Arc<Mutex<Running<K, I, T>>>,
    key: K,
    number: u64,
}

impl<K: Eq + Hash, I: Clone, T> Listing<K, I, T> {
    /// Closes the flight to more items, and returns those that it has.
    fn begin(&self) -> Vec<I> {
        let mut running = locked(&self.running);
        let mut flights = running.flights.get_mut(&self.key).into_iter().flatten();
        let flight = flights.find(|flight| flight.number == self.number).expect("it is listed until it is dropped");
        flight.has_begun = true;
        flight.items.clone()
    }
}

impl<K: Eq + Hash, I, T> Drop for Listing<K, I, T> {
    fn drop(&mut self) {
        let mut running = locked(&self.running);
        if let Some(flights) = running.flights.get_mut(&self.key) {
            flights.retain(|flight| flight.number != self.number);
            if flights.is_empty() {
                running.flights.remove(&self.key);
            }
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn work_is_dropped_only_when_the_last_caller_leaves() {
        let flights = Flights::default();
        let (sender, receiver) = tokio::sync::oneshot::channel::<u8>();
        let first = flights.join("key", vec!['a'], |_| receiver.map(Result::ok));
        let second = flights.join("key", vec!['a'], |_| async { None });
        drop(first);
        assert!(!sender.is_closed());
        drop(second);
        assert!(sender.is_closed());
        assert_eq!(flights.join("key", vec!['a'], |_| async { Some(1) }).await, Some(1));
        assert!(locked(&flights.0).flights.is_empty());
    }

    #[tokio::test]
    async fn what_comes_while_work_runs_is_done_together() {
        let flights = Flights::default();
        let mut first = flights.join("key", vec!['a'], |_| std::future::pending());
        assert!(poll!(&mut first).is_pending());
        let others = ['b', 'c', 'b'].map(|item| flights.join("key", vec![item], std::future::ready));
        for other in others {
            assert_eq!(other.await, ['b', 'c']);
        }
    }
}
