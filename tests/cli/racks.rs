//! A bring-up of two racks, to be changed. Each file of tests adds the changes that it makes.

use std::ops::RangeInclusive;

use crate::support::saved::AN_HOUR_LATER;
use crate::support::snapshot::Snapshot;
use crate::support::{Ran, Site};

pub struct Racks {
    pub site: Site,
    pub snapshot: Snapshot,
}

pub fn number(node: &str) -> u32 {
    node.trim_start_matches("sim").parse().unwrap()
}

impl Racks {
    pub fn new() -> Self {
        let site = Site::new();
        site.saved("sound", ".").saved("later", AN_HOUR_LATER);
        Self { snapshot: site.snapshot("sound"), site }
    }

    pub fn only(mut self, trays: RangeInclusive<u32>) -> Self {
        self.snapshot.keep_nodes(|node| trays.contains(&number(node)));
        self
    }

    /// On the changed readings, which it saves as `now`.
    pub fn run(&self, command: &str) -> Ran {
        self.snapshot.save(&self.site, "now");
        self.site.run(&format!("{command} --from now"))
    }
}
