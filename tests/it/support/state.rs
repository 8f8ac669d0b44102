//! Looking into a state directory, and damaging it.

use std::{collections::BTreeMap, fs, path::Path};

use super::Scratch;

const FRAME_HEADER: usize = 20;

/// The files of `home`'s state whose names begin so, oldest first.
pub fn state_files(home: &Scratch, prefix: &str) -> Vec<String> {
    let names = read_folder(&home.folder().join("state")).into_keys();
    names.filter(|name| name.starts_with(prefix)).map(|name| home.path(&format!("state/{name}"))).collect()
}

/// The name and content of each file, but not of those in subfolders.
pub fn read_folder(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = folder.read_dir().unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file());
    files.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

/// A new home whose state is these files.
pub fn home_with(files: &BTreeMap<String, Vec<u8>>) -> Scratch {
    let home = Scratch::new();
    fs::create_dir(home.path("state")).unwrap();
    files.iter().for_each(|(name, bytes)| _ = home.write(&format!("state/{name}"), bytes));
    home
}

pub fn edit_file(path: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// The frames of a log or a snapshot, each with its header.
pub fn frames(mut bytes: &[u8]) -> Vec<Vec<u8>> {
    let next = || {
        let len = u32::from_le_bytes(bytes.get(8..12)?.try_into().unwrap()) as usize;
        bytes.split_off(..FRAME_HEADER + len).map(<[u8]>::to_vec)
    };
    std::iter::from_fn(next).collect()
}

/// Changes a frame's payload and mends its checksum, so that the change reaches the decoder.
pub fn edit_frame(frame: &mut Vec<u8>, change: impl FnOnce(&mut Vec<u8>)) {
    let mut payload = frame.split_off(FRAME_HEADER);
    change(&mut payload);
    frame[8..12].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    frame.extend(payload);
    let checksum = crc32fast::hash(&frame[8..]);
    frame[4..8].copy_from_slice(&checksum.to_le_bytes());
}
