//! Checksummed frames of MessagePack, of which all stored files but the journal's are made.
//!
//! A frame is a 4-byte mark, a CRC-32 of all that follows it, the payload's length in 4 bytes, the length of the file
//! that was known to be synced in 8 bytes, and the payload. Numbers are little-endian.

use std::io::{self, Read};

use serde::{Serialize, de::DeserializeOwned};

const MARK: [u8; 4] = *b"\xf7TWF";
const HEADER_BYTES: usize = 20;

/// Appends a frame to `out`.
pub fn write(value: &impl Serialize, synced: u64, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER_BYTES]);
    rmp_serde::encode::write_named(out, value).expect("state has no value that MessagePack lacks");
    let frame = &mut out[start..];
    let len = u32::try_from(frame.len() - HEADER_BYTES).expect("the limits on input keep a frame under 4 GiB");
    frame[..4].copy_from_slice(&MARK);
    frame[8..12].copy_from_slice(&len.to_le_bytes());
    frame[12..20].copy_from_slice(&synced.to_le_bytes());
    let checksum = crc32fast::hash(&frame[8..]);
    frame[4..8].copy_from_slice(&checksum.to_le_bytes());
}

/// The bytes of a small file that holds one value.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(value, 0, &mut bytes);
    bytes
}

/// The value that `bytes` begin with, or `None` if they are damaged.
pub fn decode<T: DeserializeOwned>(mut bytes: &[u8]) -> Option<T> {
    let mut frame = Frame::default();
    frame.read(&mut bytes).ok()?.then(|| frame.decode().ok())?
}

/// A frame's bytes, checked.
#[derive(Default)]
pub struct Frame(Vec<u8>);

impl Frame {
    /// Reads the next frame, and says whether there was a sound one.
    pub fn read(&mut self, input: &mut impl Read) -> io::Result<bool> {
        self.0.clear();
        if input.take(HEADER_BYTES as u64).read_to_end(&mut self.0)? < HEADER_BYTES || self.0[..4] != MARK {
            return Ok(false);
        }
        let len = u32::from_le_bytes(self.field(8));
        let whole = input.take(len.into()).read_to_end(&mut self.0)? == len as usize;
        Ok(whole && crc32fast::hash(&self.0[8..]) == u32::from_le_bytes(self.field(4)))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, rmp_serde::decode::Error> {
        rmp_serde::from_slice(&self.0[HEADER_BYTES..])
    }

    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[at + index])
    }
}

/// The most that any sound frame in `bytes` knew to be synced.
pub fn most_synced(bytes: &[u8]) -> u64 {
    let mut frame = Frame::default();
    let synced = |at: usize| frame.read(&mut &bytes[at..]).ok()?.then(|| u64::from_le_bytes(frame.field(12)));
    memchr::memmem::find_iter(bytes, &MARK).filter_map(synced).max().unwrap_or(0)
}
