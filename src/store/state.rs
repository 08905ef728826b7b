//! The health check's folder: one file for each node, so that nodes can share it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::WriteError;
use super::lock::Lock;

use crate::model::ids::NodeName;
use crate::model::memory::{Memory, SCHEMA};

const LOCK_WAIT: Duration = Duration::from_secs(10);

/// One node's file, which no other check touches while this lasts.
pub struct Slot {
    pub path: PathBuf,
    _lock: Lock,
}

impl Slot {
    pub fn open(folder: &Path, node: &NodeName) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let lock = Lock::on(File::create(folder.join(format!(".{node}.lock")))?, LOCK_WAIT)?;
        Ok(Self { path: folder.join(format!("{node}.json")), _lock: lock })
    }

    /// A file that cannot be read is set aside, and the error says so.
    pub fn load(&self) -> Result<Memory, String> {
        let read = super::read(&self.path, super::SMALL)
            .and_then(|bytes| Ok(serde_json::from_slice::<Memory>(&bytes)?));
        let why = match read {
            Ok(memory) if memory.schema == SCHEMA => return Ok(memory),
            Ok(memory) => {
                format!("its format is {}, and this fabvet reads {SCHEMA}", memory.schema)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Memory::default()),
            Err(error) => error.to_string(),
        };
        let aside = super::beside(&self.path, ".damaged");
        let fate = fs::rename(&self.path, &aside).map_or_else(
            |error| format!("it cannot be moved: {error}"),
            |()| format!("it is now {}", aside.display()),
        );
        Err(format!("{}: {why}; {fate}", self.path.display()))
    }

    pub fn save(&self, memory: Memory) -> Result<(), WriteError> {
        super::write(&self.path, |out| {
            crate::report::json::write(out, &Memory { schema: SCHEMA.into(), ..memory })
        })
    }
}
