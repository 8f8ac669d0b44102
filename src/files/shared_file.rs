//! A file that several threads read at once. Copies of a plain `File` would share one position.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    os::unix::fs::FileExt,
    sync::Arc,
};

use bytes::Bytes;
use parquet::{
    errors::Result,
    file::reader::{ChunkReader, Length},
};

pub struct SharedFile {
    file: Arc<File>,
    position: u64,
}

impl SharedFile {
    pub fn new(file: File) -> Self {
        Self { file: file.into(), position: 0 }
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.position).inspect(|&len| self.position += len as u64)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        Length::len(&*self.file)
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T> {
        Ok(BufReader::new(Self { file: self.file.clone(), position }))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        // A damaged file may claim any length.
        if len as u64 > self.len().saturating_sub(start) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes.into())
    }
}
