//! Cancel on drop, for the engines that end a statement by a second one: `KILL`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::error::{Error, Result, quoted};

/// A kill can overtake its statement, so one that finds nothing, or fails, is sent again after these pauses.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1)];
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

#[async_trait]
pub(super) trait Kill: Send + Sync + 'static {
    /// Whether the statement was found.
    async fn kill(&self, handle: &str) -> Result<bool>;
}

/// A statement that is killed when this is dropped, unless it has ended.
pub(super) struct Running<S: Kill>(Option<(Arc<S>, String)>);

impl<S: Kill> Running<S> {
    pub fn new(server: Arc<S>, handle: String) -> Self {
        Self(Some((server, handle)))
    }

    pub fn ended(&mut self) {
        self.0 = None;
    }
}

impl<S: Kill> Drop for Running<S> {
    fn drop(&mut self) {
        let Some((server, handle)) = self.0.take() else { return };
        super::clean_up(async move {
            let mut failure = None;
            for pause in PAUSES {
                tokio::time::sleep(pause).await;
                failure = match tokio::time::timeout(KILL_TIMEOUT, server.kill(&handle)).await {
                    Ok(Ok(true)) => return,
                    Ok(Ok(false)) => None,
                    Ok(Err(error)) => Some(error),
                    Err(_) => Some(Error::unavailable("no answer")),
                };
            }
            if let Some(error) = failure {
                tracing::warn!(handle, %error, "a statement could not be cancelled");
            }
        });
    }
}

/// A handle comes back from a job store, and goes into SQL.
pub(super) fn check_handle(handle: &str) -> Result<&str> {
    let is_plain =
        !handle.is_empty() && handle.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    is_plain.then_some(handle).ok_or_else(|| Error::internal(format!("{} is no statement's handle", quoted(handle))))
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    struct Unreachable(mpsc::UnboundedSender<()>);

    #[async_trait]
    impl Kill for Unreachable {
        async fn kill(&self, _: &str) -> Result<bool> {
            self.0.send(()).unwrap();
            Err(Error::unavailable("refused"))
        }
    }

    #[tokio::test]
    async fn a_kill_that_fails_is_sent_again() {
        let (sender, mut kills) = mpsc::unbounded_channel();
        drop(Running::new(Arc::new(Unreachable(sender)), "a".to_owned()));
        for expected in [Some(()), Some(()), Some(()), None] {
            assert_eq!(kills.recv().await, expected);
        }
    }
}
