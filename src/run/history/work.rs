//! The readings that say where the parts of `history`'s work list are.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::nvlinks::ask::Nvlinks;
use crate::answers::history::HistoryView;
use crate::fabric::Fabric;
use crate::model::settings::Settings;
use crate::past::events::KnownPorts;
use crate::past::nvlinks::Nvlink;
use crate::report::history_work;
use crate::report::work::Job;
use crate::store::history::{Cause, History};
use crate::words::finding::Finding;

pub fn jobs(
    history: &History,
    known: &KnownPorts,
    nvlinks: &Nvlinks,
    view: &HistoryView,
    findings: &[Finding],
    settings: &Settings,
) -> Result<Vec<Job>, Cause> {
    let mut nodes = BTreeSet::from_iter(findings.iter().flat_map(|it| it.nodes.iter().cloned()));
    for end in view.ranking.iter().filter(|row| row.is_work).flat_map(|row| &row.ends) {
        nodes.extend(known.get(end).and_then(|port| port.label.host.clone()));
        nodes.extend(Nvlink::at(end).map(|link| link.node));
    }
    let mut snapshot = nvlinks.racks_of(history, &nodes)?;
    for source in history.sweep_sources()? {
        snapshot.subnets.extend(history.sweeps_before(source, Timestamp::MAX, 1)?);
    }
    snapshot.normalise();
    Ok(history_work::jobs(&Fabric::without_past(&snapshot, settings), view, findings))
}
