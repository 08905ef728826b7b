//! The history: one SQLite file. A call adds all of its readings or none, and in write-ahead mode
//! readers never wait for a writer.

mod baselines;
mod columns;
mod copies;
mod nvlinks;
mod open;
mod optics;
mod pauses;
mod prune;
mod read;
mod resting;
mod states;
mod write;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};

use super::network::Reach;
pub use read::Ports;
use resting::Resting;
pub use write::{Stored, Writer};

/// "fbvt", in the file's header.
const APPLICATION: i32 = 0x6662_7674;
pub const FORMAT: i32 = 2;
/// How long a writer waits for the others.
const PATIENCE: Duration = Duration::from_secs(120);
/// Up to this size every page is checked at each opening. In a larger file, damage shows when its
/// page is read.
const CHECKED_BYTES: u64 = 4 << 20;

const READ_ONLY: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY;

type Result<T> = std::result::Result<T, Cause>;

#[derive(Debug, thiserror::Error)]
#[error("history {}: {cause}", path.display())]
pub struct HistoryError {
    pub path: PathBuf,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("nothing has been recorded there; fabvet record starts it")]
    Empty,
    #[error("it is not a history of fabvet, and was left as it is")]
    Foreign,
    #[error("its format {0} is newer than this fabvet's {FORMAT}; upgrade fabvet")]
    Newer(i32),
    #[error("it is damaged ({0}), and was left as it is")]
    Damaged(String),
    #[error("SIMULATED readings and real ones are never kept in one file")]
    Mixed,
    #[error(
        "its first reading is of {0:.0}, which is ahead of this host's clock, so nothing was recorded; correct the clock, or move the file away if its dates are wrong"
    )]
    Ahead(Timestamp),
    #[error(
        "it has a reading of {0:.0}, which is ahead of this host's clock, so nothing was recorded; correct the clock, or wait until then, when the errors since are counted"
    )]
    SteppedBack(Timestamp),
    #[error("{0}")]
    Sqlite(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<rusqlite::Error> for Cause {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{
            FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType,
        };
        match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::NotADatabase), _) => Self::Foreign,
            (Some(ErrorCode::DatabaseCorrupt), _)
            | (
                _,
                FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..),
            ) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}

pub struct History {
    db: Connection,
    /// The sources of each port, by their rows. `watches` has no index by port, so a reader takes it
    /// whole, once.
    sources_by_port: OnceCell<foldhash::HashMap<i64, Vec<i64>>>,
    /// What is dated after this was recorded while the clock was ahead, and is left out.
    pub hidden_after: Option<Timestamp>,
}

/// Runs the steps on one state of the file, whatever is written meanwhile.
pub fn read<T>(
    path: &Path,
    steps: impl Fn(&History) -> Result<T>,
) -> std::result::Result<T, HistoryError> {
    let attempt = |resting: Option<&Resting>| {
        if !path.try_exists()? {
            return Err(Cause::Empty);
        }
        let mut history = match resting {
            Some(file) => {
                History::connect(file.uri().as_ref(), READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?
            }
            None => History::open(path, READ_ONLY)?,
        };
        history.db.execute_batch("BEGIN")?;
        if !history.has_tables()? {
            return Err(Cause::Empty);
        }
        history.check_pages(path)?;
        history.hide_misdated(Timestamp::now())?;
        steps(&history)
    };
    let at_rest = Resting::find(path).and_then(|file| {
        let result = attempt(Some(&file));
        file.is_unchanged().then_some(result)
    });
    at_rest
        .unwrap_or_else(|| attempt(None))
        .map_err(|cause| HistoryError { path: path.to_owned(), cause })
}

/// Makes the file if there is none. What the steps add is on the disk when this returns.
pub fn write<T>(
    path: &Path,
    steps: impl FnOnce(&mut Writer) -> Result<T>,
) -> std::result::Result<T, HistoryError> {
    let attempt = || {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let history = History::open(path, flags)?;
        history.prepare_for_writing(path, Reach::of(path))?;
        history.db.execute_batch("BEGIN IMMEDIATE")?;
        history.db.execute_batch(optics::TABLE)?;
        let result = steps(&mut Writer::new(&history))?;
        history.db.execute_batch("COMMIT")?;
        // While a reader holds it up, the log stays as it is until the next write.
        history.db.busy_timeout(Duration::ZERO)?;
        let _ = history.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        Ok(result)
    };
    attempt().map_err(|cause| HistoryError { path: path.to_owned(), cause })
}

impl History {
    fn open(path: &Path, flags: OpenFlags) -> Result<Self> {
        if path.exists() && !path.is_file() {
            return Err(Cause::Foreign);
        }
        // SQLite would take ":memory:" and "file:..." for something else than a file's name.
        Self::connect(&std::path::absolute(path)?, flags)
    }

    fn connect(name: &Path, flags: OpenFlags) -> Result<Self> {
        let db = Connection::open_with_flags(name, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        db.busy_timeout(PATIENCE)?;
        db.set_prepared_statement_cache_capacity(32);
        // This also keeps the -wal and -shm files, by which readers keep in step with a writer.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(Self { db, sources_by_port: OnceCell::new(), hidden_after: None })
    }

    /// False for an empty database. Any but ours is refused.
    fn has_tables(&self) -> Result<bool> {
        let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version";
        match self.db.query_row(header, [], |row| <(i32, i32, i64)>::try_from(row))? {
            (0, 0, 0) => Ok(false),
            (APPLICATION, 1..=FORMAT, _) => Ok(true),
            (APPLICATION, format, _) if format > FORMAT => Err(Cause::Newer(format)),
            _ => Err(Cause::Foreign),
        }
    }

    fn check_pages(&self, path: &Path) -> Result<()> {
        if path.metadata()?.len() > CHECKED_BYTES {
            return Ok(());
        }
        match self.db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
            answer if answer == "ok" => Ok(()),
            answer => Err(Cause::Damaged(answer.lines().last().unwrap_or_default().to_owned())),
        }
    }

    /// The tables come first, so that the file's own header always says whose it is.
    fn prepare_for_writing(&self, path: &Path, reach: Reach) -> Result<()> {
        if !self.has_tables()? {
            self.db.execute_batch("BEGIN IMMEDIATE")?;
            if !self.has_tables()? {
                self.db.execute_batch(include_str!("schema.sql"))?;
                self.db.execute_batch(open::TABLE)?;
                self.db.pragma_update(None, "application_id", APPLICATION)?;
                self.db.pragma_update(None, "user_version", FORMAT)?;
            }
            self.db.execute_batch("COMMIT")?;
        }
        self.check_pages(path)?;
        // The write-ahead log needs memory that all its users share. The journal needs only locks.
        let mode = match reach {
            Reach::ThisHost => "PRAGMA journal_mode = WAL",
            Reach::Network => "PRAGMA journal_mode = DELETE",
        };
        // A change of mode does not wait for a lock by itself.
        let start = Instant::now();
        while let Err(error) = self.db.query_row(mode, [], |_| Ok(())) {
            let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
            if !is_busy || start.elapsed() > PATIENCE {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(5..50)));
        }
        // In write-ahead mode this is FULL. A journal's removal must be on the disk too.
        Ok(self.db.execute_batch("PRAGMA synchronous = EXTRA; PRAGMA cache_size = -65536")?)
    }

    fn fact(&self, name: &str) -> Result<Option<i64>> {
        let mut query = self.db.prepare_cached("SELECT value FROM facts WHERE name = ?")?;
        Ok(query.query_row([name], |row| row.get(0)).optional()?)
    }

    fn set_fact(&self, name: &str, value: i64) -> Result<()> {
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value)).map(drop)
    }

    pub fn is_simulated(&self) -> Result<bool> {
        Ok(self.fact("simulated")? == Some(1))
    }

    /// Gives the number of rows that it changed.
    fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(values)?)
    }

    fn rows<T, All: FromIterator<T>>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        convert: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<All> {
        let mut query = self.db.prepare_cached(sql)?;
        Ok(query.query_map(values, convert)?.collect::<rusqlite::Result<All>>()?)
    }

    /// The one value of a query such as `SELECT max(...)`. None for no row, and for NULL.
    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
    ) -> Result<Option<T>> {
        let mut query = self.db.prepare_cached(sql)?;
        Ok(query.query_row(values, |row| row.get(0)).optional()?.flatten())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// As the sqlite3 shell leaves it.
    fn at_rest(folder: &Path) -> PathBuf {
        let path = folder.join("a b?%41#.db");
        write(&path, |writer| writer.history.set_fact("n", 1)).unwrap();
        for ending in ["-wal", "-shm"] {
            std::fs::remove_file(crate::store::beside(&path, ending)).unwrap();
        }
        path
    }

    #[test]
    fn a_file_with_no_log_is_read_without_making_one_and_again_if_it_changed_meanwhile() {
        let folder = tempfile::tempdir().unwrap();
        let path = at_rest(folder.path());
        assert_eq!(read(&path, |history| history.fact("n")).unwrap(), Some(1));
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
        let file = std::fs::File::options().write(true).open(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        let is_first = Cell::new(true);
        let value = read(&path, |history| {
            let value = history.fact("n");
            if is_first.replace(false) {
                write(&path, |writer| writer.history.set_fact("n", 2)).unwrap();
            }
            value
        });
        assert_eq!(value.unwrap(), Some(2));
    }

    #[test]
    fn over_the_network_the_file_goes_back_to_a_journal() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("h");
        write(&path, |writer| writer.history.set_fact("n", 1)).unwrap();
        let history = History::open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE).unwrap();
        history.prepare_for_writing(&path, Reach::Network).unwrap();
        history.set_fact("n", 2).unwrap();
        drop(history);
        assert!(!crate::store::beside(&path, "-wal").exists() && Resting::find(&path).is_none());
        assert_eq!(read(&path, |history| history.fact("n")).unwrap(), Some(2));
    }
}
