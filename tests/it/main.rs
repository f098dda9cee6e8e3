//! Tests of the product as its users meet it: the binary, over HTTP and from the command line.

mod analysisql;
mod demo;
mod harness;
mod init;
mod log;
mod prometheus;
mod reports;
