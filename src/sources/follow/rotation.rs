//! Finds the files that rotation leaves beside a followed one.

use std::{
    cmp::Reverse,
    fs::{self, Metadata},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

pub struct Neighbour {
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl Neighbour {
    /// The name with each number as one 0, so that `pnl.csv.9` and `pnl.csv.10` are alike.
    fn name_pattern(&self) -> Vec<u8> {
        let mut pattern: Vec<u8> =
            name(&self.path).iter().map(|&it| if it.is_ascii_digit() { b'0' } else { it }).collect();
        pattern.dedup_by(|left, right| *left == b'0' && *right == b'0');
        pattern
    }

    /// Older files come first. Where the times are equal, the higher number is the older, as logrotate has it.
    fn age_order(&self) -> impl Ord + use<> {
        let name = name(&self.path);
        (self.metadata.modified().ok(), self.metadata.created().ok(), Reverse((name.len(), name.to_owned())))
    }
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

/// The other files in the folder of `path`.
pub fn neighbours(path: &Path) -> io::Result<impl Iterator<Item = Neighbour>> {
    let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let files = fs::read_dir(folder)?.flatten();
    let files = files.filter_map(|entry| Some(Neighbour { metadata: entry.metadata().ok()?, path: entry.path() }));
    Ok(files.filter(|file| file.metadata.is_file() && name(&file.path) != name(path)))
}

/// The neighbours whose names begin like that of `path`.
pub fn namesakes(path: &Path) -> io::Result<impl Iterator<Item = Neighbour>> {
    let stem = path.file_stem().unwrap_or_default().as_bytes();
    Ok(neighbours(path)?.filter(|file| name(&file.path).starts_with(stem)))
}

/// The file that was rotated from `path` next after the one with the metadata `done`.
///
/// The name that `done` was given shows how this writer names its rotated files, so no other feed is taken for one.
pub fn next_rotated(path: &Path, done: &Metadata) -> io::Result<Option<PathBuf>> {
    let (done, others): (Vec<_>, Vec<_>) = neighbours(path)?.partition(|file| file.metadata.ino() == done.ino());
    let Some(done) = done.first() else { return Ok(None) };
    // If `path` is a link to the file being written, that file's name ends the rotation.
    let newest = fs::metadata(path).ok().map(|metadata| metadata.ino());
    let later = others.into_iter().filter(|file| {
        file.name_pattern() == done.name_pattern()
            && file.age_order() > done.age_order()
            && Some(file.metadata.ino()) != newest
            && is_same_feed(name(path), name(&file.path), name(&done.path))
    });
    Ok(later.min_by_key(Neighbour::age_order).map(|file| file.path))
}

/// Keeps `desk2.csv.1` out of the rotation of `desk1.csv`, although the two differ only in a number.
fn is_same_feed(followed: &[u8], candidate: &[u8], rotated: &[u8]) -> bool {
    let shared = followed.iter().zip(rotated).take_while(|(left, right)| left == right).count();
    candidate.starts_with(&rotated[..shared])
}
