//! The views that AnalysisQl keeps in MySQL.

mod calculator;
mod live;
mod tables;
#[cfg(test)]
mod tests;
mod views;

pub(crate) use live::Live;
pub(crate) use tables::read;
pub(crate) use views::Views;
