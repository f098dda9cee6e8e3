//! Tests of the product as its users meet it: the binary, over HTTP and from the command line.

mod demo;
mod harness;
mod log;
mod prometheus;
mod reports;
