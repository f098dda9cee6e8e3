//! The ways in which a column can hold a time.

use super::{ClockFormat, Unit};

/// What a time column holds.
#[derive(Debug, PartialEq)]
pub(crate) enum TimeKind {
    Instant,
    EpochSeconds,
    EpochMillis,
    Datetime,
    Date,
    Text(ClockFormat),
}

impl TimeKind {
    /// Whether it holds what a local clock showed, rather than a point in time.
    pub fn is_reading(&self) -> bool {
        matches!(self, Self::Datetime | Self::Date | Self::Text(_))
    }

    /// The smallest unit that it tells apart.
    pub fn resolution(&self) -> Unit {
        match self {
            Self::Date => Unit::Day,
            Self::Text(format) => format.resolution(),
            _ => Unit::Second,
        }
    }
}
