//! The topology file as a carrier of the past.

use std::rc::Rc;

use anyhow::Result;

use super::Operator;
use super::history::HISTORY;
use super::snapshots::files;
use crate::report::Report;
use crate::snapshot::{Capture, Clock};
use crate::story::Past;
use crate::world::HOUR;

const NAME: &str = "topology";
const COMMENT: &str = "row 7, ask the night shift";

impl Operator {
    pub(super) fn update_topology(&mut self, capture: &Rc<Capture>, past: Past) -> Result<()> {
        let given = self.given(capture, past);
        let mut sources = files(&given);
        if self.uses_history(past) {
            sources += &format!(" --history {HISTORY}");
            for recorded in self.history.captures() {
                self.topology.allow(recorded);
            }
        }
        let report = self.write_topology(&sources, NAME)?;
        if report.is_some() {
            self.topology.add_run(&given);
        }
        if capture.plan.clock == Clock::Right {
            let evidence = self.topology.clone();
            self.judge("topology", &evidence, report.as_ref(), |oracle, report| {
                oracle.blocks(report, capture)
            });
        }
        if self.has_comment && !self.topology_text().contains(COMMENT) {
            self.has_comment = false;
            self.breach("lost", "topology", "comment", "The person's comment is gone".to_owned());
        }
        Ok(())
    }

    /// Writes `NAME.yaml`, and gives its health unless fabvet declined to write.
    pub(super) fn write_topology(&mut self, sources: &str, name: &str) -> Result<Option<Report>> {
        let answer = self
            .shell
            .fabvet(&format!("topology --from {sources} --accept-changes -o {name}.yaml"))?;
        if answer.status == 0 { self.health(name) } else { Ok(None) }
    }

    /// `capacity` counts the blocks that the file calls whole, and no others.
    pub(super) fn capacity(&mut self) -> Result<()> {
        let Some(health) = self.health(NAME)? else { return Ok(()) };
        if health.blocks.is_empty() {
            return Ok(());
        }
        let size = self.world.layout.trays_per_rack;
        let Some(report) =
            self.shell.report(&format!("capacity --topology {NAME}.yaml --segment {size}"))?
        else {
            return Ok(());
        };
        let counted = report.segments.first().map_or(0, |segment| segment.usable_nodes) / size;
        let whole = health.blocks.iter().filter(|block| block.may_be_whole()).count();
        let verified = health.blocks.iter().filter(|block| block.verified).count();
        let is_current = self.today - self.world.now < HOUR;
        if counted > whole || (is_current && counted < verified) {
            let detail = format!(
                "It counts {counted} racks. The file has {whole} whole and {verified} verified"
            );
            self.breach("commands-disagree", "capacity", "", detail);
        }
        Ok(())
    }

    pub(super) fn comment_on_block(&mut self) -> Result<()> {
        if !self.has_comment && self.topology_text().contains("- block:") {
            self.shell
                .sh(&format!(r"sed -i -E '0,/^( *)- block:/s//\1# {COMMENT}\n&/' {NAME}.yaml"))?;
            self.has_comment = true;
        }
        Ok(())
    }

    pub(super) fn delete_health_file(&mut self) -> Result<()> {
        self.topology.figures_lost = Some(self.world.now);
        self.shell.sh(&format!("rm -f {NAME}.health.json"))
    }

    fn health(&self, name: &str) -> Result<Option<Report>> {
        let text = self.shell.read(&format!("{name}.health.json"));
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    fn topology_text(&self) -> String {
        self.shell.read(&format!("{NAME}.yaml")).unwrap_or_default()
    }
}
