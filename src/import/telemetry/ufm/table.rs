//! One answer in a compact form, and the shelf on which answers wait until all sources have been read.

use std::io::{self, Read, Seek, SeekFrom, Write};

use foldhash::HashMap;

use super::SLOW_PERIOD_MS;
use crate::import::telemetry::columns::{Column, Set, members};
use crate::model::ids::Guid;
use crate::model::subnet::End;

/// One port in one answer. Each value is a word: a count, a code, a float's bits or a text's number.
#[derive(Clone)]
pub struct Sample {
    pub end: End,
    pub time_ms: i64,
    /// The series in which the answer first named the port.
    pub series: usize,
    pub has: Set,
    /// In order of column.
    values: Vec<u64>,
}

impl Sample {
    pub fn new(end: End, time_ms: i64, room: usize) -> Self {
        Self { end, time_ms, series: 0, has: 0, values: Vec::with_capacity(room) }
    }

    fn place(&self, column: Column) -> usize {
        (self.has & (column.bit() - 1)).count_ones() as usize
    }

    pub fn get(&self, column: Column) -> Option<u64> {
        (self.has & column.bit() != 0).then(|| self.values[self.place(column)])
    }

    pub fn real(&self, column: Column) -> Option<f64> {
        self.get(column).map(f64::from_bits)
    }

    /// The first value stays.
    pub fn add(&mut self, column: Column, value: u64) {
        if self.has < column.bit() {
            self.values.push(value);
        } else if self.has & column.bit() == 0 {
            self.values.insert(self.place(column), value);
        }
        self.has |= column.bit();
    }

    /// Takes those of these columns that it lacks.
    pub fn fill(&mut self, other: &Self, columns: Set) {
        for column in members(other.has & columns & !self.has) {
            self.add(column, other.values[other.place(column)]);
        }
    }

    /// Becomes the other, in the room that it has.
    pub fn copy(&mut self, other: &Self) {
        self.has = other.has;
        self.values.clone_from(&other.values);
    }

    pub fn only(&self, columns: Set) -> Self {
        let mut part = Self::new(self.end, self.time_ms, 0);
        part.fill(self, columns);
        part
    }

    /// Which of the columns from one to another it has, and their values.
    pub fn run(&self, first: Column, last: Column) -> (Set, &[u64]) {
        let has = self.has & first.set_to(last);
        (has, &self.values[self.place(first)..][..has.count_ones() as usize])
    }

    pub fn far(&self) -> Option<End> {
        let guid = self.get(Column::FarGuid).filter(|guid| *guid != 0)?;
        let port = self.get(Column::FarPort).filter(|port| *port != 0)?;
        Some(End { guid: Guid(guid), port: port as u8 })
    }
}

#[derive(Default)]
pub struct Table {
    /// In the answer's order.
    pub samples: Vec<Sample>,
    places: HashMap<End, usize>,
    /// It has a damaged line, so ports may be missing.
    pub is_cut: bool,
}

impl Table {
    pub fn place(&self, end: End) -> Option<usize> {
        self.places.get(&end).copied()
    }

    pub fn get(&self, end: End) -> Option<&Sample> {
        self.samples.get(self.place(end)?)
    }

    /// It joins the port's sample, if there is one.
    pub fn add(&mut self, sample: Sample) -> usize {
        let place = *self.places.entry(sample.end).or_insert(self.samples.len());
        match self.samples.get_mut(place) {
            Some(known) => known.fill(&sample, Set::MAX),
            None => self.samples.push(sample),
        }
        place
    }

    pub fn split_off(&mut self, kept: usize) -> Vec<Sample> {
        let rest = self.samples.split_off(kept);
        for sample in &rest {
            self.places.remove(&sample.end);
        }
        rest
    }

    /// That of its newest port, unless a stray one or two in a hundred are far ahead of the others.
    fn time_ms(&self) -> Option<i64> {
        let mut times = Vec::from_iter(self.samples.iter().map(|sample| sample.time_ms));
        let place = times.len().checked_sub(1 + times.len() / 50)?;
        let latest = *times.select_nth_unstable(place).1 + SLOW_PERIOD_MS;
        times.into_iter().filter(|time| *time <= latest).max()
    }

    /// Each port takes those of these columns that it lacks.
    pub fn fill(&mut self, other: &Self, columns: Set) {
        for sample in self.samples.iter_mut().filter(|_| columns != 0) {
            if let Some(known) = other.get(sample.end) {
                sample.fill(known, columns);
            }
        }
    }

    pub fn columns(&self) -> Set {
        self.samples.iter().fold(0, |all, sample| all | sample.has)
    }
}

/// Each text once.
#[derive(Default)]
pub struct Texts {
    numbers: HashMap<Box<str>, u64>,
    all: Vec<Box<str>>,
}

impl Texts {
    pub fn number(&mut self, text: &str) -> u64 {
        if let Some(number) = self.numbers.get(text) {
            return *number;
        }
        let number = self.all.len() as u64;
        self.numbers.insert(text.into(), number);
        self.all.push(text.into());
        number
    }

    pub fn of(&self, sample: &Sample, column: Column) -> Option<&str> {
        self.all.get(sample.get(column)? as usize).map(|text| &**text)
    }
}

pub trait Space: Read + Write + Seek {}

impl<T: Read + Write + Seek> Space for T {}

pub struct Shelf(pub Box<dyn Space>);

/// What is known of a table while it lies on the shelf.
#[derive(Clone, Copy)]
pub struct Slip {
    start: u64,
    bytes: usize,
    /// Of its newest port, as a sweep has the time at which it ended.
    pub time_ms: i64,
    pub columns: Set,
    pub ports: usize,
    is_cut: bool,
}

fn failed(error: io::Error) -> io::Error {
    let what = "cannot keep UFM's answers in a temporary file";
    io::Error::new(error.kind(), format!("{what}: {error}; set TMPDIR to a folder with room"))
}

impl Shelf {
    /// Most values are 0, and are left out.
    pub fn put(&mut self, table: &Table) -> io::Result<Slip> {
        let mut bytes = Vec::new();
        for sample in &table.samples {
            let places = sample.values.iter().enumerate().filter(|(_, value)| **value != 0);
            let above_zero = places.fold(0, |all: Set, (place, _)| all | 1 << place);
            bytes.extend(sample.end.guid.0.to_le_bytes());
            bytes.push(sample.end.port);
            bytes.extend(sample.time_ms.to_le_bytes());
            bytes.extend(sample.has.to_le_bytes());
            bytes.extend(above_zero.to_le_bytes());
            for value in sample.values.iter().filter(|value| **value != 0) {
                bytes.extend(value.to_le_bytes());
            }
        }
        let start = self.0.seek(SeekFrom::End(0)).map_err(failed)?;
        self.0.write_all(&bytes).map_err(failed)?;
        Ok(Slip {
            start,
            bytes: bytes.len(),
            time_ms: table.time_ms().unwrap_or(0),
            columns: table.columns(),
            ports: table.samples.len(),
            is_cut: table.is_cut,
        })
    }

    pub fn take(&mut self, slip: &Slip) -> io::Result<Table> {
        let mut bytes = vec![0; slip.bytes];
        self.0.seek(SeekFrom::Start(slip.start)).map_err(failed)?;
        self.0.read_exact(&mut bytes).map_err(failed)?;
        let mut table = Table { is_cut: slip.is_cut, ..Table::default() };
        table.samples.reserve(slip.ports);
        table.places.reserve(slip.ports);
        let mut rest = bytes.as_slice();
        while let Some(sample) = unpack(&mut rest) {
            table.add(sample);
        }
        Ok(table)
    }
}

fn unpack(bytes: &mut &[u8]) -> Option<Sample> {
    let guid = Guid(u64::from_le_bytes(next(bytes)?));
    let [port] = next(bytes)?;
    let time_ms = i64::from_le_bytes(next(bytes)?);
    let has = Set::from_le_bytes(next(bytes)?);
    let mut above_zero = Set::from_le_bytes(next(bytes)?);
    let mut values = vec![0; has.count_ones() as usize];
    while above_zero != 0 {
        *values.get_mut(above_zero.trailing_zeros() as usize)? = u64::from_le_bytes(next(bytes)?);
        above_zero &= above_zero - 1;
    }
    Some(Sample { end: End { guid, port }, time_ms, series: 0, has, values })
}

fn next<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
