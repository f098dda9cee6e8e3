//! What the made-up world is like for a while: how busy it is, and whether a provider is down.

use std::f64::consts::TAU;

use crate::time::{DAY, Span};

/// The views' zone, Asia/Shanghai, whose clock has not changed since 1991.
pub(super) const OFFSET: i64 = 8 * HOUR;
pub(super) const HOUR: i64 = 3_600;
const SEED: u64 = 20_200_316;

/// Each with its share of the traffic, and how good its network is.
pub(super) const ISPS: [(&str, f64, f64); 3] =
    [("中國移動", 0.46, 0.9), ("中國電信", 0.33, 1.12), ("中國聯通", 0.21, 1.0)];
const FAILING_ISP: &str = "中國電信";
const OUTAGE_LENGTH: i64 = 100 * 60;
const OUTAGE_EVERY: i64 = 9 * DAY;

/// One row's time. The same granule always gives the same numbers.
pub(super) struct Granule {
    /// From 0 before dawn to 1 in the evening.
    pub busy: f64,
    /// Its length, weighted by how much traffic there is: a rate times this is a count.
    pub seconds: f64,
    /// How bad an outage is, on average over it.
    outage: f64,
    /// Local days since 1970, at its middle.
    days: f64,
    length: i64,
    random: fastrand::Rng,
}

impl Granule {
    /// `span` ends early while the granule is running. `outage` is when one of the outages begins.
    pub fn new(span: Span, outage: i64) -> Self {
        let days = ((span.start + span.end) / 2 + OFFSET) as f64 / DAY as f64;
        let wave = |times_a_day: f64, peak_hour: f64| (TAU * times_a_day * (days - peak_hour / 24.0)).cos();
        let busy = if span.seconds() < DAY { 0.55 + 0.36 * wave(1.0, 17.5) + 0.19 * wave(2.0, 22.0) } else { 0.55 };
        // 1970 began on a Thursday, so this peaks on Saturday night.
        let weekend = 1.0 + 0.22 * (TAU * (days - 3.1) / 7.0).cos().max(0.0).powi(2);
        let latest = span.end - 1 - (span.end - 1 - outage).rem_euclid(OUTAGE_EVERY);
        let down = span.intersect(Span::new(latest, latest + OUTAGE_LENGTH));
        let recovered = ((down.start + down.end) / 2 - latest) as f64 / OUTAGE_LENGTH as f64;
        Self {
            busy,
            seconds: span.seconds() as f64 * weekend * (0.15 + 0.85 * busy),
            outage: (1.0 - recovered.powi(2)) * down.seconds() as f64 / span.seconds() as f64,
            days,
            length: span.seconds(),
            random: fastrand::Rng::with_seed(SEED ^ span.start.unsigned_abs()),
        }
    }

    /// From 0, where all is well, to 1.
    pub fn trouble(&self, isp: &str) -> f64 {
        if isp == FAILING_ISP { self.outage } else { 0.0 }
    }

    /// A factor within `spread` of 1.
    pub fn noise(&mut self, spread: f64) -> f64 {
        1.0 + spread * (self.random.f64() - self.random.f64())
    }

    /// Most five minutes have no burst, and over a longer granule they even out.
    pub fn bursts(&mut self) -> f64 {
        const MEAN: f64 = 0.4;
        let once = (self.noise(1.0).powi(7) / 14.0 - 0.2).max(0.0);
        MEAN + (once - MEAN) / (self.length as f64 / 300.0).max(1.0).sqrt()
    }

    /// A factor near 1 that wanders over days, in its own way for each `phase`.
    pub fn drift(&self, phase: f64) -> f64 {
        1.0 + 0.05 * (self.days * 0.37 + phase * 40.0).sin() + 0.025 * (self.days * 9.1 + phase * 90.0).sin()
    }

    /// Rounds up or down by chance, so that rare events keep their rate.
    pub fn count(&mut self, expected: f64) -> i64 {
        (expected + self.random.f64()) as i64
    }
}
