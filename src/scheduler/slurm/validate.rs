//! The last check before writing: the text must read back as meant, and pass the linter.

use super::verify::lint;
use super::version::Version;
use super::{File, Topology, deployed, parse};
use crate::model::finding::Severity;
use crate::model::rules;
use crate::model::text::ParseError;

#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("{0}")]
    Unreadable(ParseError),
    #[error("{cause}; name it in --assign or --remove")]
    NodeInTwoPlaces { cause: String },
    #[error("{cause}")]
    Rejected { cause: String },
    #[error("it does not read back as it was meant")]
    ReadsBackOtherwise,
}

pub fn validate(text: &str, meant: &File, version: Version) -> Result<(), Invalid> {
    let conf = deployed::is_conf(text);
    let read = deployed::read(text.as_bytes(), conf).map_err(Invalid::Unreadable)?;
    // A mistake in a topology that fabvet does not manage must not keep ours from being written.
    let own =
        read.topologies.iter().zip(&meant.topologies).filter(|(_, meant)| !meant.body.is_foreign());
    let found: Vec<_> =
        own.flat_map(|(layout, _)| lint::of_layout(layout, conf, version)).collect();
    let unreadable = read.problems.iter().filter(|_| read.topologies.is_empty());
    if let Some(finding) =
        found.iter().chain(unreadable).find(|finding| finding.severity == Severity::Critical)
    {
        let cause =
            finding.evidence.first().map_or(&finding.text, |evidence| &evidence.observed).clone();
        return Err(match finding.is(&rules::TOPOLOGY_TWICE) {
            true => Invalid::NodeInTwoPlaces { cause },
            false => Invalid::Rejected { cause },
        });
    }
    let file = parse::parse(text, &[]).map_err(Invalid::Unreadable)?;
    let is_as_meant = file.topologies.len() == meant.topologies.len()
        && file.managed().count() == meant.managed().count()
        && file.managed().zip(meant.managed()).all(|(read, meant)| is_same_to_slurm(read, meant));
    if is_as_meant { Ok(()) } else { Err(Invalid::ReadsBackOtherwise) }
}

/// The comments above them may differ.
fn is_same_to_slurm(a: &Topology, b: &Topology) -> bool {
    a.name == b.name && a.default == b.default && a.body == b.body
}
