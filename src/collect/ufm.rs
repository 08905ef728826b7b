//! UFM's answers from all the sources of a command, which may each hold a shard or an endpoint.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::import::telemetry::{self, ufm::Answers};
use crate::model::snapshot::Snapshot;
use crate::model::text::ParseError;

/// More than this waits in a temporary file that has no name.
const BYTES_IN_MEMORY: usize = 32 << 20;
/// A batch is judged once, and is held in memory.
const PORTS_IN_A_BATCH: usize = 100_000;
const ANSWERS_IN_A_BATCH: usize = 64;

/// Takes answers in batches, oldest first.
pub type Earlier<'a> = Option<&'a mut dyn FnMut(Snapshot)>;

pub struct Sources {
    answers: Answers,
    /// Messages about them all name this one.
    first: Option<PathBuf>,
}

impl Default for Sources {
    fn default() -> Self {
        Self { answers: Answers::new(tempfile::spooled_tempfile(BYTES_IN_MEMORY)), first: None }
    }
}

impl Sources {
    /// Gives what is not UFM's: NMX-T's ports, and the gap of any bad lines.
    pub fn read(
        &mut self,
        name: &Path,
        source: impl BufRead,
    ) -> io::Result<Result<Snapshot, ParseError>> {
        let rest = telemetry::read_stream(source, &mut self.answers);
        if self.first.is_none() && !self.answers.is_empty() {
            self.first = Some(name.to_owned());
        }
        rest
    }

    pub fn finish(self) -> Option<(PathBuf, Answers)> {
        Some((self.first?, self.answers))
    }
}

/// What is dated after `latest` goes to no batch, so that the caller can set it aside.
pub fn subnets(
    answers: Answers,
    latest: Option<Timestamp>,
    earlier: Earlier,
) -> io::Result<Snapshot> {
    let Some(earlier) = earlier else {
        return Ok(Snapshot { subnets: answers.window()?.into(), ..Snapshot::default() });
    };
    let mut batch = Snapshot::default();
    let mut ahead = None;
    let mut ports = 0;
    answers.each(|subnet| {
        if latest.is_some() && subnet.time() > latest {
            ahead = Some(subnet);
            return;
        }
        if ports >= PORTS_IN_A_BATCH || batch.subnets.len() >= ANSWERS_IN_A_BATCH {
            earlier(std::mem::take(&mut batch));
            ports = 0;
        }
        ports += subnet.swept_ports().count();
        batch.subnets.push(subnet);
    })?;
    batch.subnets.extend(ahead);
    Ok(batch)
}
