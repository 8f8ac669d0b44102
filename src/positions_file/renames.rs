//! Tells a file that was renamed into place from one that was deleted and written anew.
//!
//! Both are new files, and their times are the same if the rename followed the last write within one tick of the file
//! system's clock. So the kernel is asked for the folder's events. It has none from before the watch began, or for what
//! another machine does to a network folder.

#[cfg(target_os = "linux")]
pub use linux::Renames;

/// The last change that was seen at a path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Change {
    pub(super) is_rename: bool,
    /// The file that the path then led to. Behind a symbolic link, another can take its place unseen.
    pub(super) identity: u64,
}

#[cfg(not(target_os = "linux"))]
#[derive(Default)]
pub struct Renames;

#[cfg(not(target_os = "linux"))]
impl Renames {
    pub fn last_change(&mut self, _path: &std::path::Path) -> Option<Change> {
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::BTreeMap,
        mem::MaybeUninit,
        os::{fd::OwnedFd, unix::ffi::OsStrExt},
        path::{Path, PathBuf},
    };

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    use super::Change;
    use crate::files::Stamp;

    #[derive(Default)]
    pub struct Renames {
        inotify: Option<OwnedFd>,
        /// The path and the answer for each folder's watch and file's name that has been asked about.
        known: BTreeMap<(i32, Vec<u8>), (PathBuf, Option<Change>)>,
    }

    impl Renames {
        /// The first call begins the watch. Call it often, because the kernel keeps only so many events.
        pub fn last_change(&mut self, path: &Path) -> Option<Change> {
            if self.inotify.is_none() {
                self.inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
            }
            let (inotify, folder) = (self.inotify.as_ref()?, Path::new(".").join(path.parent()?));
            let watch = inotify::add_watch(inotify, folder, WatchFlags::MOVED_TO | WatchFlags::MODIFY).ok()?;
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut events = Reader::new(inotify, &mut buffer);
            while let Ok(event) = events.next() {
                if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.known.clear();
                } else if let Some(name) = event.file_name()
                    && let Some((path, answer)) = self.known.get_mut(&(event.wd(), name.to_bytes().to_vec()))
                {
                    let is_rename = event.events().contains(ReadFlags::MOVED_TO);
                    *answer = Stamp::at(path).map(|stamp| Change { is_rename, identity: stamp.identity });
                }
            }
            self.known.entry((watch, path.file_name()?.as_bytes().to_vec())).or_insert((path.into(), None)).1
        }
    }
}
