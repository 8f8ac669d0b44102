//! Keeps the reading of a growing file in step with what its start shows.

use std::{fs::File, os::unix::fs::FileExt};

use anyhow::{Result, anyhow, ensure};

use super::open::refuse_binary;
use crate::record::{Batch, Decoder, HEAD_BYTES};

/// A file this short is judged again whenever it grows, and a longer one when it has grown by a quarter.
const SHORT_BYTES: u64 = 1 << 14;

/// How much of a file's start its decoder has seen. A new file needs a new one.
#[derive(Default)]
pub struct GrowingHead {
    judged: u64,
}

impl GrowingHead {
    /// Call before feeding `decoder` from `file`. A few rows can hide what more of them show.
    pub fn look_ahead(&mut self, file: &File, decoder: &mut Decoder) -> Result<()> {
        let len = file.metadata()?.len().min(HEAD_BYTES as u64);
        if len <= self.judged + if self.judged < SHORT_BYTES { 0 } else { self.judged / 4 } {
            return Ok(());
        }
        let mut head = vec![0; len as usize];
        let read = file.read_at(&mut head, 0)?;
        refuse_binary(&head)?;
        let is_utf16 = matches!(head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        ensure!(!is_utf16, "a growing file cannot be UTF-16: write it as UTF-8");
        self.judged = len;
        decoder.look_ahead(&head[..read], false).map_err(with_config_advice)
    }

    /// Call after feeding. If it fails, the batch must not be used.
    pub fn review(decoder: &mut Decoder, batch: &Batch) -> Result<()> {
        decoder.review(batch).map_err(with_config_advice)
    }
}

fn with_config_advice(error: anyhow::Error) -> anyhow::Error {
    anyhow!("{error:#}. In the config, write an option such as --date-order dmy as read = {{ date_order = \"dmy\" }}")
}
