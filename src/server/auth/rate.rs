//! A key's limit on requests a second.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{Code, Error, Result};

const BURST: Duration = Duration::from_secs(1);

pub(super) struct Rate {
    per_second: f64,
    spacing: Duration,
    /// When the requests so far would have ended, had they come evenly.
    paid_until: Mutex<Instant>,
}

impl Rate {
    pub fn new(per_second: f64) -> Option<Self> {
        let spacing = Duration::try_from_secs_f64(1.0 / per_second).ok().filter(|it| it.as_secs() < u32::MAX.into())?;
        Some(Self { per_second, spacing, paid_until: Mutex::new(Instant::now()) })
    }

    pub fn take_turn(&self) -> Result<()> {
        self.take_turn_at(Instant::now())
    }

    fn take_turn_at(&self, now: Instant) -> Result<()> {
        let mut paid_until = self.paid_until.lock().unwrap_or_else(PoisonError::into_inner);
        let next = now.max(*paid_until) + self.spacing;
        if next > now + BURST.max(self.spacing) {
            return Err(Error::new(
                Code::Overloaded,
                format!("the key's rate is {} requests a second", self.per_second),
            ));
        }
        *paid_until = next;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_one_second_passes_and_then_the_rate() {
        let (rate, start) = (Rate::new(4.0).unwrap(), Instant::now());
        let passed =
            |millis| (0..10).filter(|_| rate.take_turn_at(start + Duration::from_millis(millis)).is_ok()).count();
        assert_eq!([passed(0), passed(100), passed(500), passed(60_000)], [4, 0, 2, 4]);
        assert!([0.0, -1.0, f64::NAN].iter().all(|&rate| Rate::new(rate).is_none()));
    }
}
