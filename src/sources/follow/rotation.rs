//! Finds the files that rotation leaves beside a followed one.

use std::{
    cmp::Reverse,
    fs::{self, Metadata},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

/// The extensions of compressed files, each with the size that it gives to an empty one.
const COMPRESSIONS: [(&str, u64); 4] = [("gz", 20), ("bz2", 14), ("xz", 32), ("zst", 13)];

pub struct Neighbour {
    pub path: PathBuf,
    pub metadata: Metadata,
}

impl Neighbour {
    /// `None` unless it is compressed.
    fn size_if_empty(&self) -> Option<u64> {
        let extension = self.path.extension()?;
        COMPRESSIONS.iter().find(|(known, _)| extension == *known).map(|(_, size)| *size)
    }

    /// The name that it had before any compression.
    fn plain_name(&self) -> &[u8] {
        self.size_if_empty().and(self.path.file_stem()).map_or(name(&self.path), OsStrExt::as_bytes)
    }

    /// Older files come first. Where the times are equal, the higher number is the older, as logrotate has it.
    fn age_order(&self) -> impl Ord + use<> {
        let name = name(&self.path);
        (self.metadata.modified().ok(), self.metadata.created().ok(), Reverse((name.len(), name.to_owned())))
    }
}

/// The name with each number as one 0, so that `pnl.csv.9` and `pnl.csv.10` are alike.
fn pattern(name: &[u8]) -> Vec<u8> {
    let mut pattern: Vec<u8> = name.iter().map(|&it| if it.is_ascii_digit() { b'0' } else { it }).collect();
    pattern.dedup_by(|left, right| *left == b'0' && *right == b'0');
    pattern
}

fn modified(metadata: &Metadata) -> (i64, i64) {
    (metadata.mtime(), metadata.mtime_nsec())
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

/// What follows a file that has been read to its end.
pub struct Successor {
    /// `None` if the followed path itself is next.
    pub rotated: Option<PathBuf>,
    /// Why records are, or may be, missing between the two.
    pub gap: Option<String>,
}

/// Finds what was rotated from `path` next after the file with the metadata `done`.
pub fn successor(path: &Path, done: &Metadata) -> io::Result<Successor> {
    let (kept, mut others): (Vec<_>, Vec<_>) = neighbours(path)?.partition(|file| file.metadata.ino() == done.ino());
    let kept = kept.first();
    // If `path` is a link to the file being written, that file's name ends the rotation.
    let newest = fs::metadata(path).ok().map(|metadata| metadata.ino());
    others.retain(|file| Some(file.metadata.ino()) != newest && is_rotated(name(path), file.plain_name(), kept));
    others.sort_by_key(Neighbour::age_order);
    let (mut compressed, plain): (Vec<_>, Vec<_>) = others.iter().partition(|file| file.size_if_empty().is_some());
    // A file that is still being compressed is there under both names.
    compressed.retain(|file| !plain.iter().copied().chain(kept).any(|it| it.plain_name() == file.plain_name()));

    let is_later = |file: &Neighbour| modified(&file.metadata) > modified(done);
    let next = plain.iter().find(|file| kept.map_or(is_later(file), |kept| file.age_order() > kept.age_order()));
    // If `done` is gone, its compressed copy has its time, perhaps in whole seconds, or else the time of compression.
    let has_its_time = |file: &&Neighbour| [modified(done), (done.mtime(), 0)].contains(&modified(&file.metadata));
    let own_copy = compressed.iter().position(has_its_time).or_else(|| compressed.iter().position(|it| is_later(it)));
    let is_accounted_for = kept.is_some() || own_copy.map(|index| compressed.remove(index)).is_some();
    let unread = compressed.iter().find(|file| {
        is_later(file)
            && next.is_none_or(|next| modified(&file.metadata) <= modified(&next.metadata))
            && Some(file.metadata.len()) > file.size_if_empty()
    });
    let gap = match (unread, next) {
        (Some(file), _) => Some(format!("{} was compressed before it was read", file.path.display())),
        (None, Some(next)) if !is_accounted_for => Some(format!(
            "the file that was being read has been deleted, as others before {} may have been",
            next.path.display()
        )),
        (None, _) => None,
    };
    Ok(Successor { rotated: next.map(|file| file.path.clone()), gap })
}

/// The name of a file that is `known` to be rotated shows how this writer names them, so no other feed is taken for one.
/// Without it, only the whole followed name with a number or a date after it is safe.
fn is_rotated(followed: &[u8], candidate: &[u8], known: Option<&Neighbour>) -> bool {
    let Some(known) = known.map(Neighbour::plain_name) else {
        let is_separator = |byte: &u8| b".-_".contains(byte);
        return matches!(candidate.strip_prefix(followed), Some([first, rest @ ..])
            if is_separator(first) && !rest.is_empty() && rest.iter().all(|it| it.is_ascii_digit() || is_separator(it)));
    };
    pattern(candidate) == pattern(known) && is_same_feed(followed, candidate, known)
}

/// Keeps `desk2.csv.1` out of the rotation of `desk1.csv`, although the two differ only in a number.
fn is_same_feed(followed: &[u8], candidate: &[u8], rotated: &[u8]) -> bool {
    let shared = followed.iter().zip(rotated).take_while(|(left, right)| left == right).count();
    candidate.starts_with(&rotated[..shared])
}
