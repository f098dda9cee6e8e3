//! Tests of the product as its users meet it: the binary, over HTTP and from the command line.

mod analysisql;
mod demo;
mod graphql;
mod harness;
mod init;
mod jobs;
mod log;
mod prometheus;
mod reports;
