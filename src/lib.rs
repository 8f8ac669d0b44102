//! Live tail-risk surveillance: rolling Value-at-Risk and Expected Shortfall with confidence bands,
//! and an online detector for breaks in Expected Shortfall.

pub mod engine;
pub mod files;
pub mod record;
pub mod returns;
pub mod sim;
pub mod stats;
pub mod study;
pub mod time;
