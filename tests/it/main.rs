//! Tests of the product from outside, in one binary so that they link once.

mod access;
mod alarm;
mod config;
mod daemon;
mod damage;
mod durability;
mod event_stream;
mod feeds;
mod files;
mod firm;
mod forecast;
mod formats;
mod fuzz;
#[cfg(feature = "kafka")]
mod kafka;
mod misreads;
mod monitoring;
mod nats;
mod operation;
mod overload;
mod page;
mod positions_file;
mod replay;
mod retrospective;
mod secrets;
mod study;
mod support;
mod upgrade;
mod webhooks;
mod websocket;
