//! The health check's folder: one file for each node, so that nodes can share it, and one for each
//! host that sweeps.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::process::{Resource, getrlimit};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::WriteError;
use super::lock::Lock;
use crate::model::ids::NodeName;
use crate::model::settings::Settings;
use crate::model::snapshot::{self, Snapshot};
use crate::past::state::{self, CheckState, Flap};
use crate::scheduler::witness::Note;
use crate::verdict::symptoms::Symptoms;

const USUAL_FOLDER: &str = "/var/lib/fabvet";
const LOCK_WAIT: Duration = Duration::from_secs(10);
/// Held by a check of more nodes than it can hold locks for. No node's name has an `@`.
const ALL_NODES: &str = "@all";

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("cannot keep state in {}: {cause}", folder.display())]
    NoFolder { folder: PathBuf, cause: io::Error },
    #[error("{}: {cause}; it is now {}", path.display(), aside.display())]
    SetAside { path: PathBuf, cause: io::Error, aside: PathBuf },
    #[error("{}: {cause}; it cannot be moved: {stuck}", path.display())]
    Stuck { path: PathBuf, cause: io::Error, stuck: io::Error },
    #[error(transparent)]
    Unwritten(#[from] WriteError),
}

/// One file, which no other check touches while this lasts.
pub struct Slot {
    path: PathBuf,
    _lock: Arc<Lock>,
}

fn parse<T: DeserializeOwned>(path: &Path, most_bytes: u64) -> io::Result<T> {
    Ok(serde_json::from_str(&io::read_to_string(super::open(path, most_bytes)?)?)?)
}

fn ensure_format(found: &str, known: &str) -> io::Result<()> {
    let other =
        || io::Error::other(format!("its format is {found}, and this fabvet reads {known}"));
    if found == known { Ok(()) } else { Err(other()) }
}

fn lock_path(folder: &Path, stem: &str) -> PathBuf {
    folder.join(format!(".{stem}.lock"))
}

fn no_folder(folder: &Path) -> impl Fn(io::Error) -> StateError {
    |cause| StateError::NoFolder { folder: folder.to_owned(), cause }
}

fn are_all_held(folder: &Path) -> bool {
    File::open(lock_path(folder, ALL_NODES))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

type Slots = Vec<Result<Slot, StateError>>;

impl Slot {
    pub fn of_node(folder: &Path, node: &NodeName) -> Result<Self, StateError> {
        let slot = Self::each_locked(folder, &[node])?.pop();
        slot.unwrap_or_else(|| Err(no_folder(folder)(io::ErrorKind::NotFound.into())))
    }

    /// One for each node, in their order. A lock takes a descriptor, so many nodes share one.
    pub fn of_nodes(folder: &Path, nodes: &[&NodeName]) -> Result<Slots, StateError> {
        let most_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if nodes.len() as u64 > most_files / 2 {
            Self::locked_together(folder, nodes)
        } else {
            Self::each_locked(folder, nodes)
        }
    }

    /// Gives way to a check that holds all the nodes, and which may be waiting for one of these.
    fn each_locked(folder: &Path, nodes: &[&NodeName]) -> Result<Slots, StateError> {
        let start = Instant::now();
        while start.elapsed() <= LOCK_WAIT {
            let slots = Vec::from_iter(nodes.iter().map(|node| Self::open(folder, node.as_str())));
            if nodes.is_empty() || !are_all_held(folder) {
                return Ok(slots);
            }
            drop(slots);
            while are_all_held(folder) && start.elapsed() <= LOCK_WAIT {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        Err(no_folder(folder)(io::Error::other("another run still holds it")))
    }

    /// A node's own lock is taken only to wait for a check that began earlier.
    fn locked_together(folder: &Path, nodes: &[&NodeName]) -> Result<Slots, StateError> {
        let all = Self::open(folder, ALL_NODES)?._lock;
        let slots = nodes.iter().map(|node| {
            Self::open(folder, node.as_str()).map(|own| Self { _lock: all.clone(), ..own })
        });
        Ok(slots.collect())
    }

    /// No node's name has an `@`.
    pub fn of_sweeps(folder: &Path, host: &NodeName) -> Result<Self, StateError> {
        Self::open(folder, &format!("sweep@{host}"))
    }

    fn open(folder: &Path, stem: &str) -> Result<Self, StateError> {
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(lock_path(folder, stem)))
            .and_then(|file| Lock::on(file, LOCK_WAIT))
            .map_err(no_folder(folder))?;
        Ok(Self { path: folder.join(format!("{stem}.json")), _lock: Arc::new(lock) })
    }

    /// An absent file holds nothing, and one that cannot be read is set aside.
    fn loaded<T: Default>(&self, read: io::Result<T>) -> Result<T, StateError> {
        let cause = match read {
            Ok(content) => return Ok(content),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
            Err(error) => error,
        };
        let path = self.path.clone();
        let aside = super::beside(&path, ".damaged");
        Err(match fs::rename(&path, &aside) {
            Ok(()) => StateError::SetAside { path, cause, aside },
            Err(stuck) => StateError::Stuck { path, cause, stuck },
        })
    }

    pub fn load_state(&self) -> Result<CheckState, StateError> {
        let read = parse::<CheckState>(&self.path, super::SMALL);
        self.loaded(read.and_then(|kept| ensure_format(&kept.schema, state::SCHEMA).map(|()| kept)))
    }

    pub fn save_state(&self, kept: CheckState) -> Result<(), StateError> {
        let kept = CheckState { schema: state::SCHEMA.into(), ..kept };
        Ok(super::write(&self.path, |out| crate::report::json::write(out, &kept))?)
    }

    pub fn load_sweeps(&self, most_bytes: u64) -> Result<Snapshot, StateError> {
        let read = parse::<Snapshot>(&self.path, most_bytes);
        self.loaded(
            read.and_then(|kept| ensure_format(&kept.schema, snapshot::SCHEMA).map(|()| kept)),
        )
    }

    /// As a snapshot, which `--from` reads too.
    pub fn save_sweeps(&self, sweeps: &Snapshot) -> Result<(), StateError> {
        Ok(super::write_snapshot(&self.path, sweeps)?)
    }
}

/// The health check's own.
pub fn folder_of(settings: &Settings) -> &Path {
    settings.state_dir.as_deref().unwrap_or(Path::new(USUAL_FOLDER))
}

/// In order of name.
pub fn nodes_in(folder: &Path) -> Vec<NodeName> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut nodes: Vec<_> = files
        .filter_map(|file| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok())
        .collect();
    nodes.sort();
    nodes
}

/// Without its lock: a file is only ever replaced whole. None if there is no such file.
pub fn peek(folder: &Path, node: &NodeName) -> io::Result<Option<CheckState>> {
    match parse::<CheckState>(&folder.join(format!("{node}.json")), super::SMALL) {
        Ok(kept) => ensure_format(&kept.schema, state::SCHEMA).map(|()| Some(kept)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// What another node's file tells its neighbours. It is read without its lock, too.
pub fn note_of(folder: &Path, node: &NodeName) -> Note {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Told {
        flaps: Vec<Flap>,
        symptoms: Symptoms,
        readings: Vec<Dated>,
    }
    #[derive(Deserialize)]
    struct Dated {
        time: Option<Timestamp>,
    }
    let Told { flaps, symptoms, readings } =
        parse(&folder.join(format!("{node}.json")), super::SMALL).unwrap_or_default();
    Note { flaps, symptoms, dated: readings.iter().filter_map(|reading| reading.time).max() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_of_one_node_and_one_that_holds_them_all_wait_for_each_other() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let node: NodeName = "n1".parse().unwrap();
        let takers = [Slot::each_locked, Slot::locked_together];
        for (first, second) in [(takers[0], takers[1]), (takers[1], takers[0])] {
            let held = first(folder, &[&node]).unwrap();
            std::thread::scope(|scope| {
                let waiting = scope.spawn(|| second(folder, &[&node]).unwrap());
                std::thread::sleep(Duration::from_millis(200));
                assert!(!waiting.is_finished());
                drop(held);
                assert!(waiting.join().unwrap()[0].is_ok());
            });
        }
    }
}
