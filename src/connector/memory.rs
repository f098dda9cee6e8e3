//! What large answers take from the process: memory, and threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::config::Limits;
use crate::error::{Code, Error, Result};

static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

/// A share of `limits.memory`, given back when it is dropped.
#[derive(Debug, Default)]
pub(crate) struct Reservation(AtomicUsize);

impl Reservation {
    /// Small answers always pass, so that large ones cannot shut them out.
    const SMALL: usize = 64 << 10;

    pub fn grow(&self, bytes: usize, limits: &Limits) -> Result<()> {
        let most = limits.memory.0;
        let refusal = || Error::limit("the answer needs too much memory", format!("{most} bytes"), "memory");
        if bytes > most {
            return Err(refusal());
        }
        match (self.0.fetch_add(bytes, Relaxed) + bytes, IN_FLIGHT.fetch_add(bytes, Relaxed) + bytes) {
            (own, _) if own > most => Err(refusal()),
            (own, all) if all > most && own > Self::SMALL => {
                Err(Error::new(Code::Overloaded, "other answers are using the memory (limits.memory)"))
            }
            _ => Ok(()),
        }
    }

    /// What all reservations come to.
    pub fn in_flight() -> usize {
        IN_FLIGHT.load(Relaxed)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        IN_FLIGHT.fetch_sub(*self.0.get_mut(), Relaxed);
    }
}

/// Does work on this many rows without holding up other requests.
pub(crate) fn off_the_runtime<T>(rows: usize, work: impl FnOnce() -> T) -> T {
    let has_other_threads = || Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread);
    if rows > 5_000 && has_other_threads() { tokio::task::block_in_place(work) } else { work() }
}
