//! The last check before writing: the text must read back as meant, and pass the linter.

use super::verify::lint;
use super::version::Version;
use super::{Body, File, deployed, parse};
use crate::model::finding::Severity;
use crate::model::rules;

pub fn validate(text: &str, meant: &File, version: Version) -> Result<(), String> {
    let ours = |file: &File| -> Vec<_> {
        let ours = file.topologies.iter().filter(|t| !matches!(t.body, Body::Foreign { .. }));
        ours.map(|topology| (topology.name.clone(), topology.default, topology.body.clone()))
            .collect()
    };
    let conf = deployed::is_conf(text);
    let read = deployed::read(text.as_bytes(), conf).map_err(|flaw| flaw.to_string())?;
    // Someone else's topology is theirs to mend, and does not hold up ours.
    let own = read
        .topologies
        .iter()
        .zip(&meant.topologies)
        .filter(|(_, meant)| !matches!(meant.body, Body::Foreign { .. }));
    let found: Vec<_> =
        own.flat_map(|(layout, _)| lint::of_layout(layout, conf, version)).collect();
    let unreadable = read.problems.iter().filter(|_| read.topologies.is_empty());
    if let Some(finding) =
        found.iter().chain(unreadable).find(|finding| finding.severity == Severity::Critical)
    {
        let cure = if finding.is(&rules::TOPOLOGY_TWICE) {
            "; name it in --assign or --remove"
        } else {
            ""
        };
        return Err(format!(
            "{}{cure}",
            finding.evidence.first().map_or(&finding.text, |evidence| &evidence.observed)
        ));
    }
    let file = parse::parse(text, &[]).map_err(|flaw| flaw.to_string())?;
    match file.topologies.len() == meant.topologies.len() && ours(&file) == ours(meant) {
        true => Ok(()),
        false => Err("it does not read back as it was meant".into()),
    }
}
