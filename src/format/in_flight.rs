//! A body that counts against `limits.memory` until the client has read it.

use std::io::{self, BufWriter, Write};

use bytes::Bytes;
use serde::Serialize;

use crate::budget::{Budget, Reservation};
use crate::error::{Error, Result};

/// Bytes, with the memory that is reserved for them.
pub(crate) struct InFlight {
    body: Vec<u8>,
    memory: Reservation,
}

impl InFlight {
    pub fn bytes(body: Vec<u8>, memory: Reservation) -> Bytes {
        Bytes::from_owner(Self { body, memory })
    }

    pub fn json(value: &impl Serialize, expected_bytes: usize, budget: &Budget) -> Result<Bytes> {
        Self::write(expected_bytes, budget, |out| Ok(serde_json::to_writer(out, value)?))
    }

    /// For a body whose size is only a guess. Writing fails once memory runs out, or nobody waits for it.
    pub fn write(
        expected_bytes: usize,
        budget: &Budget,
        write: impl FnOnce(&mut BufWriter<Metered<'_>>) -> io::Result<()>,
    ) -> Result<Bytes> {
        let memory = budget.reserve_apart(expected_bytes)?;
        let mut in_flight = Self { body: Vec::with_capacity(expected_bytes), memory };
        // The buffer spares the budget a look for each value.
        let mut writer = BufWriter::new(Metered { in_flight: &mut in_flight, budget });
        let written = write(&mut writer).and_then(|()| writer.flush());
        drop(writer);
        written.map_err(|error| error.downcast().unwrap_or_else(Error::internal))?;
        Ok(Bytes::from_owner(in_flight))
    }
}

impl AsRef<[u8]> for InFlight {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

/// Reserves memory for what it is given.
pub(crate) struct Metered<'a> {
    in_flight: &'a mut InFlight,
    budget: &'a Budget,
}

impl Write for Metered<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.budget.check().map_err(io::Error::other)?;
        let InFlight { body, memory } = &mut *self.in_flight;
        if body.len() + bytes.len() > body.capacity() {
            let more = bytes.len().max(body.capacity() / 2);
            memory.grow(more).map_err(io::Error::other)?;
            body.reserve_exact(body.capacity() + more - body.len());
        }
        body.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::MemoryPool;
    use crate::config::{Limits, Size};
    use crate::error::Code;

    #[test]
    fn a_body_holds_its_memory_while_it_lives_and_stops_at_the_limit() {
        let pool = MemoryPool::default();
        let budget = Budget::new(Limits { memory: Size(100_000), ..Limits::default() }, pool.clone());
        let body = InFlight::json(&vec![7; 20_000], 0, &budget).unwrap();
        assert_eq!(body.len(), 40_001);
        assert!((40_001..=60_000).contains(&pool.bytes()));
        drop(body);
        assert_eq!(InFlight::json(&vec![7; 60_000], 0, &budget).unwrap_err().code(), Code::LimitExceeded);
        assert_eq!(pool.bytes(), 0);
    }
}
