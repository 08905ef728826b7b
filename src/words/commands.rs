//! Puts the nodes, the port and the history's file into the commands of next steps, once the findings have been folded.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::finding::Finding;
use crate::fabric::Fabric;
use crate::model::finding::PortName;
use crate::model::hostlist::fold;
use crate::model::ids::NodeName;
use crate::model::next_step::{DEVICE, NODES, RACK};
use crate::model::text::shell_word;

const OF_THE_HISTORY: [&str; 2] = ["fabvet record ", "fabvet history "];

/// A placeholder stays where the readings do not say what it stands for.
pub fn complete(findings: &mut [Finding], fabric: &Fabric) {
    let domains = LazyCell::new(|| fabric.domains());
    for Finding { commands, nodes, touches, ports, .. } in findings {
        let nodes = if nodes.is_empty() { &*touches } else { &*nodes };
        if let Some(file) = &fabric.settings.history_option {
            for command in commands
                .iter_mut()
                .filter(|it| OF_THE_HISTORY.iter().any(|start| it.starts_with(start)))
            {
                *command += &format!(" --history {}", shell_word(file));
            }
        }
        for command in commands.iter_mut().filter(|_| !nodes.is_empty()) {
            if command.contains(DEVICE)
                && let Some(device) = only_device(fabric, nodes, ports)
            {
                *command = command.replace(DEVICE, &format!("--device {}", shell_word(&device)));
            }
            if command.contains(NODES) {
                *command = command.replace(NODES, &format!("--nodes {}", shell_word(&fold(nodes))));
            } else if command.contains(RACK) {
                let ids =
                    BTreeSet::from_iter(nodes.iter().filter_map(|it| fabric.node(it)?.domain()));
                let rack = ids.iter().filter_map(|id| domains.get(id)).flatten().map(|it| it.name);
                let rack = BTreeSet::from_iter(rack.chain(nodes));
                if rack.len() > nodes.len() {
                    *command =
                        command.replace(RACK, &format!("--nodes {}", shell_word(&fold(rack))));
                }
            }
        }
    }
}

/// As `--device` takes it.
fn only_device(fabric: &Fabric, nodes: &[NodeName], ports: &[PortName]) -> Option<String> {
    let [name] = nodes else { return None };
    let node = fabric.node(name)?;
    let named =
        Vec::from_iter(node.ports.iter().filter(|port| ports.contains(&node.port_name(port))));
    let [only] = named[..] else { return None };
    Some(match only.port.number {
        1 => only.adapter.name.clone(),
        number => format!("{}/{number}", only.adapter.name),
    })
}
