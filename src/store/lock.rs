//! Keeps two runs from updating one file at once.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::write::{WriteError, failed, target_of};

/// Longer than the update of the largest topology takes.
const TOPOLOGY_WAIT: Duration = Duration::from_secs(120);

/// Released when it is dropped, and by the kernel when the run is killed.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// On a file system with no locks, the atomic rename alone keeps the file whole.
    pub fn on(file: File, wait: Duration) -> io::Result<Self> {
        let start = Instant::now();
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            if start.elapsed() > wait {
                return Err(io::Error::other("another run still holds it"));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(Self { _file: file })
    }

    /// Locks the folder, since the file itself is replaced, and a lock file would be left behind.
    pub fn for_updating(path: &Path) -> Result<Self, WriteError> {
        let folder = target_of(path).and_then(|target| File::open(target.with_file_name(".")));
        folder.and_then(|folder| Self::on(folder, TOPOLOGY_WAIT)).map_err(failed(path))
    }
}
