//! Scans logs of any size, in bounded memory.

mod line;

use std::collections::HashMap;
use std::io::{self, Read};

use jiff::tz::TimeZone;
use regex::bytes::Regex;

use crate::model::event::{Event, Kind, Log, Signature};
use line::{Grammar, Meaning};

const CHUNK: usize = 256 << 10;
/// Of a longer line, only this much on each side of the telling words is looked at.
const REACH: usize = 1 << 10;
/// Distinct events of the kinds that every rank repeats. The rarer kinds get a quarter more.
const MOST_EVENTS: usize = 40_000;
const QUOTED: usize = 300;

#[derive(Clone)]
pub struct Scanner {
    log: Log,
    known: HashMap<Signature, usize>,
    /// Plain words, which are far faster to look for than the lines' forms.
    words: Regex,
    grammar: Grammar,
    /// A UCX error whose next line may name the peer.
    awaited: HashMap<Option<String>, Event>,
}

impl Scanner {
    /// Times without a zone are taken to be in this one.
    pub fn new(zone: TimeZone) -> Result<Self, regex::Error> {
        Ok(Self {
            log: Log::default(),
            known: HashMap::new(),
            words: Regex::new(line::WORDS)?,
            grammar: Grammar::new(zone)?,
            awaited: HashMap::new(),
        })
    }

    /// `host` is that of the lines that name none.
    pub fn scan(
        &mut self,
        file: &str,
        host: Option<&str>,
        mut source: impl Read,
    ) -> io::Result<()> {
        // `from` is where the words that have not been looked for begin, and `counted` the lines.
        let (mut buffer, mut from, mut counted, mut number) =
            (Vec::with_capacity(CHUNK + 2 * REACH), 0, 0, 1);
        loop {
            let ended = (&mut source).take(CHUNK as u64).read_to_end(&mut buffer)? < CHUNK;
            let last = if ended { buffer.len() } else { buffer.len() - REACH };
            while let Some(at) =
                self.words.find_at(&buffer, from).map(|found| found.start()).filter(|at| *at < last)
            {
                let (low, high) = (at.saturating_sub(REACH), buffer.len().min(at + REACH));
                let start = memchr::memrchr2(b'\n', b'\r', &buffer[low..at])
                    .map_or(low, |offset| low + offset + 1);
                from = memchr::memchr2(b'\n', b'\r', &buffer[at..high])
                    .map_or(high, |offset| at + offset);
                number += memchr::memchr_iter(b'\n', &buffer[counted..at]).count() as u64;
                counted = at;
                self.line(&buffer[start..from], file, host, number);
            }
            number += memchr::memchr_iter(b'\n', &buffer[counted..last]).count() as u64;
            if ended {
                self.log.lines +=
                    number - u64::from(buffer.last().is_none_or(|byte| *byte == b'\n'));
                break;
            }
            let spent = last - REACH;
            buffer.drain(..spent);
            (from, counted) = (from.max(last) - spent, REACH);
        }
        std::mem::take(&mut self.awaited).into_values().for_each(|event| self.add(event));
        Ok(())
    }

    fn line(&mut self, bytes: &[u8], file: &str, host: Option<&str>, number: u64) {
        let text = String::from_utf8_lossy(bytes);
        let text =
            if text.contains('\x1b') { super::text::without_escapes(&text).into() } else { text };
        match self.grammar.meaning(&text) {
            None => {}
            Some(Meaning::Address(address, host)) if self.log.hosts.len() < MOST_EVENTS => {
                _ = self.log.hosts.insert(address, host)
            }
            Some(Meaning::Address(..)) => {}
            Some(Meaning::QueuePair(own, peer_port)) => {
                if let Some(mut event) = self.awaited.remove(&own.or(host.map(String::from))) {
                    event.signature.peer_port = peer_port;
                    self.add(event);
                }
            }
            Some(Meaning::Event(mut signature, awaits)) => {
                signature.host = signature.host.or(host.map(String::from));
                if let Some(&index) = self.known.get(&signature).filter(|_| !awaits) {
                    return self.log.events[index].count += 1;
                }
                let (time, text) =
                    (self.grammar.time(&text), text.trim().chars().take(QUOTED).collect());
                let event =
                    Event { signature, time, file: file.to_owned(), line: number, text, count: 1 };
                let ready = if awaits && self.awaited.len() < MOST_EVENTS {
                    self.awaited.insert(event.signature.host.clone(), event)
                } else {
                    Some(event)
                };
                ready.into_iter().for_each(|event| self.add(event));
            }
        }
    }

    fn add(&mut self, event: Event) {
        let is_common = matches!(
            event.signature.kind,
            Kind::Retry | Kind::Flush | Kind::Completion | Kind::NvlinkFallout | Kind::Harmless
        );
        match self.known.get(&event.signature) {
            Some(&index) => self.log.events[index].count += 1,
            None if self.log.events.len()
                >= MOST_EVENTS + usize::from(!is_common) * MOST_EVENTS / 4 =>
            {
                self.log.dropped += 1
            }
            None => {
                self.known.insert(event.signature.clone(), self.log.events.len());
                self.log.events.push(event);
            }
        }
    }

    /// In order of time if every event has one, else in the order of the files and their lines.
    pub fn finish(mut self) -> Log {
        let mut files = HashMap::new();
        self.log.events.iter().for_each(|event| {
            let count = files.len();
            files.entry(event.file.clone()).or_insert(count);
        });
        let timed = self.log.events.iter().all(|event| event.time.is_some());
        self.log
            .events
            .sort_by_key(|event| (event.time.filter(|_| timed), files[&event.file], event.line));
        self.log
    }
}
