//! The files that one run of ibdiagnet leaves side by side. They differ only in their endings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::import::ibdiagnet::{COMPANIONS, Companion};
use crate::store;

/// The path less its ending, and that ending. `.gz` is no part of either.
fn split(path: &Path) -> Option<(PathBuf, &str)> {
    let name = path.file_name()?.to_str()?;
    let (stem, ending) = name.trim_end_matches(".gz").rsplit_once('.')?;
    Some((path.with_file_name(stem), ending))
}

/// The runs whose db_csv is among the inputs.
#[derive(Default)]
pub struct Runs(HashSet<PathBuf>);

impl Runs {
    pub fn note(&mut self, path: &Path) {
        self.0.extend(split(path).filter(|(_, ending)| *ending == "db_csv").map(|(stem, _)| stem));
    }

    /// Its ending, if it lies beside one of them under the same name.
    pub fn ending_of<'p>(&self, path: &'p Path) -> Option<&'p str> {
        let (stem, ending) = split(path)?;
        Some(ending).filter(|ending| *ending != "db_csv" && self.0.contains(&stem))
    }

    /// The file repeats its db_csv, is read with it, or is one of the large ones that add nothing.
    pub fn covers(&self, path: &Path) -> bool {
        let known = ["ibnetdiscover", "iblinkinfo", "net_dump", "lst", "pm", "log", "fdbs", "far"];
        self.ending_of(path).is_some_and(|it| known.contains(&it) || COMPANIONS.contains(&it))
    }
}

pub fn companions(database: &Path, most_bytes: u64) -> Vec<Companion> {
    let Some((stem, _)) = split(database) else { return Vec::new() };
    COMPANIONS.into_iter().filter_map(|ending| companion(&stem, ending, most_bytes)).collect()
}

fn companion(stem: &Path, ending: &str, most_bytes: u64) -> Option<Companion> {
    let mut paths =
        ["", ".gz"].iter().map(|gz| PathBuf::from(format!("{}.{ending}{gz}", stem.display())));
    let path = paths.find(|path| path.is_file())?;
    let text = store::open(&path, most_bytes).and_then(store::large_text_of);
    Some(Companion { name: path.file_name()?.to_string_lossy().into_owned(), text })
}
