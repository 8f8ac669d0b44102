//! Faster ways through the usual input. Each hands anything else to the general code, and a test holds the two to the
//! same result.

pub mod plain_json;
pub mod plain_rows;
