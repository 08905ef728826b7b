//! What Slurm says of its nodes.

use std::collections::BTreeMap;

use super::ids::NodeName;

#[derive(Default)]
pub struct Roster(pub BTreeMap<NodeName, NodeState>);

pub struct NodeState {
    pub host: String,
    /// As sinfo prints it, such as "idle", "draining" or "down*".
    pub state: String,
    pub reason: String,
    /// When the reason was set.
    pub since: Option<jiff::Timestamp>,
    /// The default one ends in `*`.
    pub partitions: Vec<String>,
}

impl Roster {
    /// By Slurm's name, else by its host's.
    pub fn find(&self, node: &NodeName) -> Option<(&NodeName, &NodeState)> {
        self.0.get_key_value(node).or_else(|| {
            self.0.iter().find(|(_, state)| state.host.split('.').next() == Some(node.as_str()))
        })
    }
}

impl NodeState {
    pub fn is_drained(&self) -> bool {
        self.is(&["drained", "draining", "down", "fail", "failing"])
    }

    fn is(&self, words: &[&str]) -> bool {
        words.contains(
            &self
                .state
                .split(|c: char| !c.is_ascii_alphabetic() && c != '_')
                .next()
                .unwrap_or_default(),
        )
    }

    /// A state that this program does not know is not taken for an empty node.
    pub fn runs_no_job(&self) -> bool {
        self.is(&[
            "idle",
            "drained",
            "down",
            "fail",
            "future",
            "inval",
            "maint",
            "planned",
            "reserved",
            "powered_down",
            "power_down",
            "unknown",
        ])
    }

    /// It takes jobs, now or when its present ones end.
    pub fn is_in_service(&self) -> bool {
        self.is(&["idle", "planned", "allocated", "mixed", "completing"])
            && !self.state.contains('*')
    }

    pub fn is_in(&self, partition: &str) -> bool {
        self.partitions.iter().any(|own| own.trim_end_matches('*') == partition)
    }
}
