//! Live tail-risk surveillance: rolling Value-at-Risk and Expected Shortfall with confidence bands,
//! and an online detector for breaks in Expected Shortfall.

pub mod commands;
pub mod config;
pub mod daemon;
pub mod engine;
pub mod files;
pub mod publish;
pub mod record;
pub mod returns;
pub mod sim;
pub mod sources;
pub mod stats;
pub mod store;
pub mod study;
pub mod time;
