//! Seeded property tests of the whole pipeline, on SQLite.

mod caching;
mod oracle;
mod request;
mod stitching;
mod world;

/// `SEEDS=5000 cargo test` searches further than the usual quick run.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(usual, |count| count.parse().unwrap())
}
