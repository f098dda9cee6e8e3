//! Bounds the statements that run on a source, and shares the waiting fairly among callers.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::error::{Code, Error, Result};

pub(super) struct Gate {
    pub max_running: usize,
    pub max_waiting: usize,
    pub max_wait: Duration,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    running: usize,
    /// One line for each caller, in the order of their turns.
    lines: VecDeque<(Arc<str>, VecDeque<oneshot::Sender<Pass>>)>,
}

/// Dropping it lets the next one in.
pub(super) struct Pass(Option<Arc<Gate>>);

impl Gate {
    pub async fn enter(self: &Arc<Self>, caller: &Arc<str>) -> Result<Pass> {
        let busy = || {
            let detail = format!("{} statements are running (max_statements), and more are waiting", self.max_running);
            Error::new(Code::Overloaded, detail)
        };
        let turn = {
            let mut state = self.state();
            if state.running < self.max_running {
                state.running += 1;
                return Ok(Pass(Some(self.clone())));
            }
            state.join(caller, self.max_waiting)
        };
        tokio::time::timeout(self.max_wait, turn).await.map_err(|_| busy())?.map_err(|_| busy())
    }

    /// How many are running, and how many are waiting.
    pub fn load(&self) -> (usize, usize) {
        let state = self.state();
        (state.running, state.lines.iter().flat_map(|(_, line)| line).filter(|waiter| !waiter.is_closed()).count())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// When the queue is full, the last of the longest line is turned away.
    fn join(&mut self, caller: &Arc<str>, max_waiting: usize) -> oneshot::Receiver<Pass> {
        self.lines.iter_mut().for_each(|(_, line)| line.retain(|waiter| !waiter.is_closed()));
        self.lines.retain(|(_, line)| !line.is_empty());
        let (waiter, turn) = oneshot::channel();
        match self.lines.iter_mut().find(|(name, _)| name == caller) {
            Some((_, line)) => line.push_back(waiter),
            None => self.lines.push_back((caller.clone(), [waiter].into())),
        }
        if self.lines.iter().map(|(_, line)| line.len()).sum::<usize>() > max_waiting
            && let Some((_, line)) = self.lines.iter_mut().max_by_key(|(name, line)| (line.len(), name == caller))
        {
            line.pop_back();
        }
        turn
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let Some(gate) = self.0.take() else { return };
        let mut state = gate.state();
        while let Some((caller, mut line)) = state.lines.pop_front() {
            let Some(waiter) = line.pop_front() else { continue };
            state.lines.push_back((caller, line));
            match waiter.send(Self(Some(gate.clone()))) {
                Ok(()) => return,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
        state.running -= 1;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::poll;

    use super::*;

    #[tokio::test]
    async fn a_greedy_caller_neither_fills_the_queue_nor_goes_first() {
        let max_wait = Duration::from_secs(60);
        let gate = Arc::new(Gate { max_running: 1, max_waiting: 3, max_wait, state: Mutex::default() });
        let (greedy, modest) = ("greedy".into(), "modest".into());
        let mut pass = gate.enter(&greedy).await.unwrap();
        let mut waiters = [&greedy, &greedy, &greedy, &modest].map(|caller| Box::pin(gate.enter(caller)));
        for waiter in &mut waiters {
            assert!(poll!(waiter).is_pending());
        }
        let [first, second, third, other] = waiters;
        assert_eq!(third.await.err().unwrap().code(), Code::Overloaded);
        for next in [first, other, second] {
            drop(pass);
            pass = next.await.unwrap();
        }
        drop(pass);
        assert_eq!(gate.load(), (0, 0));
    }
}
